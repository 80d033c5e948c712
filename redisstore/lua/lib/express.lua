-- The short way through express lanes (see lanes.lua): from the end of a
-- running job to the offer of the next, by cutting and joining the lane's record.
local db = require('db')
local layout = require('layout')
local partition = require('partition')
local ready = require('ready')

local express = {}

local laneWrites, emptyLanes, spentLinks = {}, {}, {}

local function isLast(record, queued)
  return queued == 1 and struct.unpack('<I4', record, layout.LANE_REST_AT) == 0
end

-- Moves lanes past the plain jobs that have completed, from a position on. Returns
-- the first position whose job is not plain, or does not head an express lane.
function express.advance(from, plain, ids, keys, records, links)
  local unpack, sub, CHAIN, NEXT, REST_AT = struct.unpack, string.sub, '<Bc12I4', layout.LINK_NEXT, layout.LANE_REST_AT
  local writes, spent, advanced = laneWrites, spentLinks, #spentLinks
  -- Lanes offered one after the other at one priority are a run, and share a ticket.
  local entries, length, middles = {}, 0, {}
  local runPriority, ticket, front

  local i = from
  while plain[i] do
    local id, key, record, link = ids[i], keys[i], records[i], links[i]
    if key ~= '' then
      if not record then
        break
      end
      local isExpress, head, queued = unpack(CHAIN, record, 9)
      if isExpress == 0 or head ~= id then
        break
      elseif queued > 1 and link then
        local following, priority = unpack(NEXT, link)
        if priority ~= runPriority then
          ready.pushAll(runPriority, entries)
          entries, length, middles, runPriority = {}, 0, {}, priority
          ticket = struct.pack('<d', partition.nextSequence())
          front = ticket .. '\1'
        end
        local middle = middles[queued]
        if not middle then
          middle = struct.pack('<I4', queued - 1) .. struct.pack(layout.LANE_PLACE, priority, priority, db.now)
          middles[queued] = middle
        end
        advanced, length = advanced + 1, length + 1
        spent[advanced], entries[length] = id, following .. ticket .. key
        writes[2 * advanced - 1], writes[2 * advanced] = key, front .. following .. middle .. sub(record, REST_AT)
      elseif isLast(record, queued) then
        emptyLanes[#emptyLanes + 1] = key
      else
        break
      end
    end
    i = i + 1
  end
  ready.pushAll(runPriority, entries)
  return i
end

function express.save()
  db.writeAll('HSET', 'lane', laneWrites)
  db.writeAll('HDEL', 'lane', emptyLanes)
  db.writeAll('HDEL', 'link', spentLinks)
end

return express
