-- The short way for an exchange on a quiet partition: at most one plain job
-- completes, and at most one can start. That is every exchange of a hot lane,
-- and the one that wakes an idle worker, whose speed the loading of modules
-- would otherwise set.
--
-- The effect is that of settle.lua and claim.lua, to which anything out of the
-- ordinary is left. Every check precedes every write.
local layout = require('layout')
local meta = require('meta')
local slot = require('slot')

local PLAIN_KEYLESS, PLAIN_KEYED, DONE = 1, 2, '\5'

-- Returns the line that is in use, and the job and key of its only entry.
local function readLine()
  local line = string.format('%sready:%d', slot.base, string.byte(meta.lines) - 128)
  local entries = redis.call('LRANGE', line, '0', '1')
  if #entries ~= 1 or #entries[1] == 12 then
    return line, #entries == 1 and entries[1], ''
  end
  local _, ticket, keyAt = struct.unpack(layout.ENTRY, entries[1])
  local key = string.sub(entries[1], keyAt)
  local lane = key ~= '' and redis.call('HGET', slot.base .. 'lane', key)
  if lane then
    local laneTicket, isExpress, head = struct.unpack(layout.LANE_FRONT, lane)
    return line, laneTicket == ticket and isExpress == 1 and head, key
  end
end

-- Returns the attempt that the outcome completes, if that is plain and its lease holds. If its
-- lane goes on, the attempt has the job that follows and the lane's record with that as its head.
local function readAttempt()
  local id, key, _, fence, verdict = ARGV[7], ARGV[8] or '', struct.unpack(layout.RUN, ARGV[6])
  local isWhole, heldFence, deadline, _, kind, startedAt, _, worker =
    pcall(struct.unpack, layout.LEASE, verdict == 0 and redis.call('HGET', slot.base .. 'lease', id))
  if not isWhole or heldFence ~= fence or deadline <= slot.now
    or kind ~= (key == '' and PLAIN_KEYLESS or PLAIN_KEYED) then
    return nil
  end
  local attempt = { id = id, key = key, fence = fence, startedAt = startedAt, worker = worker, following = false }
  if key == '' then
    return attempt
  end

  local lane = redis.call('HGET', slot.base .. 'lane', key)
  local isWholeLane, ticket, isExpress, head, queued = pcall(struct.unpack, layout.LANE_FRONT, lane)
  if not isWholeLane or isExpress == 0 or head ~= id then
    return nil
  elseif queued == 1 then
    return struct.unpack('<I4', lane, layout.LANE_REST_AT) == 0 and attempt
  end
  local link = redis.call('HGET', slot.base .. 'link', id)
  if link then
    local following, priority = struct.unpack(layout.LINK_NEXT, link)
    attempt.following = following
    attempt.lane = struct.pack(layout.LANE_FRONT, ticket, 1, following, queued - 1)
      .. struct.pack(layout.LANE_PLACE, priority, priority, slot.now) .. string.sub(lane, layout.LANE_REST_AT)
    return attempt
  end
end

-- Returns a job's record and when it was due, if it is plain.
local function readJob(id)
  local record = redis.call('HGET', slot.base .. 'job', id)
  if record and redis.call('HEXISTS', slot.base .. 'state', id) == 0 then
    local dueAt, _, special = struct.unpack(layout.JOB_SUMMARY, record)
    return special == 0 and record, dueAt
  end
end

local function complete(attempt)
  local base, now, id = slot.base, slot.now, attempt.id
  redis.call('HDEL', base .. 'lease', id)
  if attempt.following then
    redis.call('HDEL', base .. 'link', id)
    redis.call('HSET', base .. 'lane', attempt.key, attempt.lane)
  elseif attempt.key ~= '' then
    redis.call('HDEL', base .. 'lane', attempt.key)
  end
  if meta.fields.done_age == '0' or meta.fields.done_count == '0' then
    redis.call('HDEL', base .. 'job', id)
  else
    local state = require('states').doneAtOnce(attempt.fence, attempt.startedAt, attempt.worker, now)
    redis.call('HSET', base .. 'state', id, state)
    redis.call('ZADD', base .. 'done', string.format('%d', now), id)
    meta.unindexed = attempt.key ~= '' and math.max(meta.unindexed, now) or meta.unindexed
  end
  meta.done, meta.finished = meta.done + 1, true
end

local function start(id, kind, dueAt, period, worker)
  local now, deadline = slot.now, slot.now + period
  meta.fence = math.max(meta.fence + 1, now)
  local lease = struct.pack(layout.LEASE, meta.fence, deadline, 0, kind, now, period, #worker, worker)
  redis.call('HSET', slot.base .. 'lease', id, lease .. layout.LEASE_PADDING)
  meta.lapse, meta.lapseSeen = math.min(meta.lapse, deadline), math.min(meta.lapseSeen, deadline)
  meta.wake, meta.sooner = math.min(meta.wake, deadline), deadline < meta.wake
  meta.started, meta.waited = meta.started + 1, meta.waited + math.max(now - dueAt, 0) / 1000000
end

-- Returns nil, or else the states settled and the id and record of the job claimed, if any.
return function(max, period, worker)
  local fields = meta.fields
  if max == 0 or #meta.lines > 1 or meta.laneCursor >= 0
    or fields.queue_paused or fields.queue_concurrency or fields.queue_rate_count or fields.key_history then
    return nil
  end
  local line, id, key, attempt, record, dueAt
  if meta.lines ~= '' then
    line, id, key = readLine()
    if not id then
      return nil
    end
  end
  if ARGV[7] then
    attempt = readAttempt()
    if not attempt or id and attempt.following then
      return nil
    elseif attempt.following then
      id, key = attempt.following, attempt.key
    end
  end
  if id then
    record, dueAt = readJob(id)
    if not record then
      return nil
    end
  end

  if attempt then
    complete(attempt)
  end
  if line then
    redis.call('DEL', line)
  end
  if id then
    start(id, key == '' and PLAIN_KEYLESS or PLAIN_KEYED, dueAt, period, worker)
  end
  meta.lines, meta.short = '', max > 1 or not id
  meta.save()
  return attempt and DONE or '', id or '', record
end
