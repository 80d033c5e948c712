-- The short way for a claim that finds nothing in line, or one plain job. That is
-- how an idle worker wakes, and loading claim.lua would be much of its delay.
--
-- Anything out of the ordinary is left to claim.lua. Every check precedes every write.
local layout = require('layout')
local meta = require('meta')
local slot = require('slot')

local PLAIN_KEYLESS, PLAIN_KEYED = layout.PLAIN_KEYLESS, layout.PLAIN_KEYED

-- Returns the job of a line's only entry, and the kind of its lease.
local function readLine(line)
  local entries = redis.call('LRANGE', line, '0', '1')
  if #entries ~= 1 then
    return nil
  elseif #entries[1] == 12 then
    return entries[1], PLAIN_KEYLESS
  end
  local id, _, _, _, ticket, _, keyAt = struct.unpack(layout.ENTRY, entries[1])
  local key = string.sub(entries[1], keyAt)
  local moved = redis.call('HGET', slot.base .. 'head', key)
  if moved then
    return moved == entries[1] and id, PLAIN_KEYED
  end
  local lane = redis.call('HGET', slot.base .. 'lane', key)
  if lane then
    local laneTicket, isExpress, head = struct.unpack(layout.LANE_FRONT, lane)
    return laneTicket == ticket and isExpress == 1 and head, PLAIN_KEYED
  end
end

-- Returns nil, or else the answer and the ids and fences that claim.lua would.
return function(max, period, worker)
  local fields, base, now = meta.fields, slot.base, slot.now
  if #meta.lines > 1 or meta.laneCursor >= 0
    or fields.queue_paused or fields.queue_concurrency or fields.queue_rate_count then
    return nil
  elseif meta.lines == '' then
    meta.short = true
    return {}, '', ''
  end
  local line = string.format('%sready:%d', base, string.byte(meta.lines) - 128)
  local id, kind = readLine(line)
  local record = id and redis.call('HGET', base .. 'job', id)
  if not record or redis.call('HEXISTS', base .. 'state', id) == 1 then
    return nil
  end
  local dueAt, _, special = struct.unpack(layout.JOB_SUMMARY, record)
  if special > 0 then
    return nil
  end

  local fence, deadline = math.max(meta.fence + 1, now), now + period
  local lease = struct.pack(layout.LEASE, fence, deadline, 0, kind, now, period, #worker, worker)
  redis.call('HSET', base .. 'lease', id, lease .. layout.LEASE_PADDING)
  redis.call('DEL', line)
  meta.fence, meta.lines, meta.short = fence, '', max > 1
  meta.lapse, meta.lapseSeen = math.min(meta.lapse, deadline), math.min(meta.lapseSeen, deadline)
  meta.wake, meta.sooner = math.min(meta.wake, deadline), deadline < meta.wake
  meta.started, meta.waited = meta.started + 1, meta.waited + math.max(now - dueAt, 0) / 1000000
  return { '', record }, id, struct.pack(layout.FENCE, 1, fence)
end
