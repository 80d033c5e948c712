-- The short way through express lanes (see lanes.lua): from the end of a running
-- job to the offer of the next. The link between the two becomes both the lane's
-- entry in line and its record in "head". A running job has a link only while its
-- lane is express, so the lane itself need not be read.
local db = require('db')
local layout = require('layout')
local partition = require('partition')
local ready = require('ready')

local express = {}

local headWrites, spentLinks, emptyLanes = {}, {}, {}

-- Returns the links of some jobs, and which of the plain ones leave their lanes empty.
function express.read(plain, ids, keys)
  local links, positions, lastKeys, empties = db.fetch('link', ids), {}, {}, {}
  for i = 1, #ids do
    if not links[i] and plain[i] and keys[i] ~= '' then
      positions[#positions + 1], lastKeys[#lastKeys + 1] = i, keys[i]
    end
  end
  for n, record in ipairs(db.fetch('lane', lastKeys)) do
    if record then
      local _, isExpress, _, scheduled, tail = struct.unpack(layout.LANE_FRONT, record)
      empties[positions[n]] = isExpress == 1 and scheduled == 0 and tail == ids[positions[n]]
    end
  end
  return links, empties
end

-- Moves lanes past the plain jobs that have completed, from a position on.
-- Returns the first position that it cannot deal with.
function express.advance(from, plain, ids, keys, links, empties)
  local byte, writes, spent, advanced = string.byte, headWrites, spentLinks, #spentLinks
  -- Lanes offered one after the other at one priority are a run, and share a ticket.
  local entries, length, runByte, runPriority, stamp = {}, 0, nil, nil, nil
  local i = from
  while plain[i] do
    local key, link = keys[i], links[i]
    if link and key ~= '' then
      local priorityByte = byte(link, 13)
      if priorityByte ~= runByte then
        ready.pushAll(runPriority, entries)
        entries, length, runByte, runPriority = {}, 0, priorityByte, struct.unpack('b', link, 13)
        stamp = struct.pack(layout.STAMP, partition.nextSequence(), db.now)
      end
      local entry = link .. stamp .. key
      advanced, length = advanced + 1, length + 1
      spent[advanced], entries[length], writes[2 * advanced - 1], writes[2 * advanced] = ids[i], entry, key, entry
    elseif empties[i] then
      emptyLanes[#emptyLanes + 1] = key
    elseif key ~= '' then
      break
    end
    i = i + 1
  end
  ready.pushAll(runPriority, entries)
  return i
end

function express.save()
  db.writeAll('HSET', 'head', headWrites)
  db.writeAll('HDEL', 'link', spentLinks)
  db.writeAll('HDEL', 'head', emptyLanes)
  db.writeAll('HDEL', 'lane', emptyLanes)
end

return express
