-- The short way through an express lane (see lanes.lua): from the end of its
-- running job to the offer of the next, by cutting and joining its record.
local db = require('db')
local partition = require('partition')
local ready = require('ready')

local express = {}

local CHAIN, CHAIN_AT, REST_AT = '<Bc12I4', 9, 36 -- of a lane's record: express, head, queued; then from scheduled on
local NEXT, NEXT_AT = '<c12b', 13 -- of a link

local unpackAt, push = struct.unpack, ready.push
local laneWrites, emptyLanes, spentLinks = {}, {}, {}
local stamp, entryPrefix
local counts, places = {}, {}

-- Lanes offered one after the other share a ticket, until this is called.
function express.endRun()
  stamp = nil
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

  if not stamp then
    local ticket = partition.nextSequence()
    stamp, entryPrefix = struct.pack('<dB', ticket, 1), ready.laneEntry(ticket, '')
  end
  local following, priority = unpackAt(NEXT, link, NEXT_AT)
  local count, place = counts[queued], places[priority]
  if not count or not place then
    count, place = struct.pack('<I4', queued - 1), place or struct.pack('<bbd', priority, priority, db.now)
    counts[queued], places[priority] = count, place
  end
  local n = #spentLinks + 1
  spentLinks[n], laneWrites[2 * n - 1] = id, key
  laneWrites[2 * n] = stamp .. following .. count .. place .. string.sub(record, REST_AT)
  push(priority, entryPrefix .. key)
  return true
end

function express.save()
  db.writeAll('HSET', 'lane', laneWrites)
  db.writeAll('HDEL', 'lane', emptyLanes)
  db.writeAll('HDEL', 'link', spentLinks)
end

return express
