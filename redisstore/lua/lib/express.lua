-- The short way through an express lane (see lanes.lua): from the end of its
-- running job to the offer of the next, by cutting and joining its record.
local db = require('db')
local partition = require('partition')
local ready = require('ready')

local express = {}

local CHAIN, CHAIN_AT, REST_AT = '<Bc12I4', 9, 36 -- of a lane's record: express, head, queued; then from scheduled on
local NEXT, NEXT_AT = '<c12b', 13 -- of a link

local unpackAt, sub = struct.unpack, string.sub
local laneWrites, emptyLanes, spentLinks, advanced = {}, {}, {}, 0
local counts = {} -- packed, less one

-- Lanes offered one after the other at one priority are a run, and share a ticket.
local runPriority, runEntries, runLength, stamp, place, entryPrefix

-- Puts the run in line. It must be called before anything else is.
function express.endRun()
  if runPriority then
    ready.pushAll(runPriority, runEntries)
    runPriority = nil
  end
end

local function beginRun(priority)
  express.endRun()
  local ticket = partition.nextSequence()
  runPriority, runEntries, runLength, entryPrefix = priority, {}, 0, ready.expressPrefix(ticket)
  stamp, place = struct.pack('<dB', ticket, 1), struct.pack('<bbd', priority, priority, db.now)
end

-- Moves a lane past the job that has finished at its head. Returns false, and
-- changes nothing, unless the lane is an express one.
function express.advance(key, id, record, link)
  if not record then
    return false
  end
  local isExpress, head, queued = unpackAt(CHAIN, record, CHAIN_AT)
  if isExpress == 0 or head ~= id then
    return false
  elseif queued == 1 and unpackAt('<I4', record, REST_AT) == 0 then
    emptyLanes[#emptyLanes + 1] = key
    return true
  elseif not link then
    return false
  end

  local following, priority = unpackAt(NEXT, link, NEXT_AT)
  if priority ~= runPriority then
    beginRun(priority)
  end
  local count = counts[queued]
  if not count then
    count = struct.pack('<I4', queued - 1)
    counts[queued] = count
  end
  advanced, runLength = advanced + 1, runLength + 1
  spentLinks[advanced], laneWrites[2 * advanced - 1] = id, key
  laneWrites[2 * advanced] = stamp .. following .. count .. place .. sub(record, REST_AT)
  runEntries[runLength] = entryPrefix .. following .. key
  return true
end

function express.save()
  express.endRun()
  db.writeAll('HSET', 'lane', laneWrites)
  db.writeAll('HDEL', 'lane', emptyLanes)
  db.writeAll('HDEL', 'link', spentLinks)
end

return express
