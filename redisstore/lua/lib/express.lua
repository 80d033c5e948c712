-- The short way through an express lane (see lanes.lua): from the end of its
-- running job to the offer of the next, by cutting and joining its record.
local db = require('db')
local layout = require('layout')
local partition = require('partition')
local ready = require('ready')

local express = {}

local FRONT, NEXT, REST_AT = layout.LANE_FRONT, layout.LINK_NEXT, layout.LANE_REST_AT

local unpackAt, sub = struct.unpack, string.sub
local laneWrites, emptyLanes, spentLinks, advanced = {}, {}, {}, 0
local counts = {} -- packed, less one

-- Lanes offered one after the other at one priority are a run, and share a ticket.
local runPriority, runEntries, runLength, ticket, place

-- Puts the run in line. It must be called before anything else is.
function express.endRun()
  if runPriority then
    ready.pushAll(runPriority, runEntries)
    runPriority = nil
  end
end

local function beginRun(priority)
  express.endRun()
  runPriority, runEntries, runLength = priority, {}, 0
  ticket = struct.pack('<d', partition.nextSequence())
  place = struct.pack(layout.LANE_PLACE, priority, priority, db.now)
end

-- Moves a lane past the job that has finished at its head. Returns false, and
-- changes nothing, unless the lane is an express one.
function express.advance(key, id, record, link)
  if not record then
    return false
  end
  local _, isExpress, head, queued = unpackAt(FRONT, record)
  if isExpress == 0 or head ~= id then
    return false
  elseif queued == 1 and unpackAt('<I4', record, REST_AT) == 0 then
    emptyLanes[#emptyLanes + 1] = key
    return true
  elseif not link then
    return false
  end

  local following, priority = unpackAt(NEXT, link)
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
  laneWrites[2 * advanced] = ticket .. '\1' .. following .. count .. place .. sub(record, REST_AT)
  runEntries[runLength] = following .. ticket .. key
  return true
end

function express.save()
  express.endRun()
  db.writeAll('HSET', 'lane', laneWrites)
  db.writeAll('HDEL', 'lane', emptyLanes)
  db.writeAll('HDEL', 'link', spentLinks)
end

return express
