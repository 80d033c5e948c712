-- The second half of an exchange: starting jobs from the front of the lines.
local db = require('db')
local lanes = require('lanes')
local leases = require('leases')
local partition = require('partition')
local policy = require('policy')
local ready = require('ready')

local MAX_BYTES, MAX_STALE, MAX_ROUND = 4 * 1024 * 1024, 1000, 500
local SUMMARY = '<dxxHI4' -- of a job's record: enqueue time, exclusive and dedup mode, size of a large body
local WAITING = 2

local now = db.now
local ids, rows = {}, {}
local bytes, stale = 0, 0

-- Works out, for each entry, the job that it stands for, and its ticket or else its lane.
local function resolve(entries)
  local jobIds, tickets, keys, keyAt = {}, {}, {}, {}
  for i = 1, #entries do
    local ticket, key, id = ready.parse(entries[i])
    tickets[i], keyAt[i], jobIds[i] = ticket, key, id or ''
    keys[#keys + 1] = key or nil
  end
  local laneAt, slotAt, linked = {}, {}, {}
  lanes.prefetch(keys)
  for i = 1, #keys > 0 and #entries or 0 do
    local lane = keyAt[i] and lanes.of(keyAt[i])
    laneAt[i] = lane and lane.ticket == tickets[i] and lane
    if laneAt[i] then
      local id, _, slot = lanes.candidate(lane, policy.of(lane.key))
      jobIds[i], slotAt[i] = id or '', slot
      linked[#linked + 1] = lane.queued > 1 and id or nil
    end
  end
  db.prefetch('link', linked)
  return jobIds, tickets, laneAt, slotAt
end

-- Says whether a lane that has come to the front may start its candidate, and else finds it a new place.
local function mayStart(lane, id, record)
  local rules = policy.of(lane.key)
  if record and not (rules.paced and require('pace').blockedUntil(lane.key, rules)) then
    return true
  end
  lane.ticket = 0
  if id ~= '' and not record then
    require('lane_edits').remove(lane, id)
    require('jobs').erase(id)
    partition.countRepair()
  end
  lanes.look(lane)
  return false
end

-- Does what a first start needs for a job that is not plain. Returns when it
-- was due, or nil if its entry is stale or it has expired.
local function prepare(id, record, stateRecord, ticket)
  local jobs = require('jobs')
  local job = jobs.decode(id, record, stateRecord)
  local state = job.state
  if state.status ~= WAITING or job.key == '' and state.ticket ~= ticket then
    if job.key ~= '' then
      require('lane_edits').remove(lanes.of(job.key), id)
      partition.countRepair()
    end
    return nil
  elseif state.expiresAt > now then
    require('waiting').liftDeadline(job)
    jobs.save(job)
  elseif state.expiresAt > 0 then
    require('endings').cancel(job, 'expired')
    return nil
  end
  if job.dedupMode > 0 and job.dedupMode == require('claims').DEBOUNCE then
    require('claims').freeDedup(job)
  end
  return jobs.dueAt(job)
end

-- Pops some entries of one line and starts their jobs, under one fence: a
-- lane has one place, so no key comes twice.
local function round(priority, max, deadline, grant)
  -- Popping more after stale entries gets past many of them in few rounds.
  local entries = ready.pop(priority, math.min(max - #ids + stale, MAX_ROUND))
  local jobIds, tickets, laneAt, slotAt = resolve(entries)
  local records, stateRecords = db.fetch('job', jobIds), db.fetch('state', jobIds)
  local fence = math.max(partition.fence + 1, now)
  local plainLease = leases.encode(fence, deadline, 0, true, '', grant)
  local lines, count, waited = partition.lines, #ids, 0

  for i = 1, #entries do
    -- A lane that starts several jobs may just have gone to a higher line.
    local outranked = partition.lines ~= lines and ready.priority(1) > priority
    if count == max or bytes >= MAX_BYTES or outranked then
      ready.putBack(priority, entries, i)
      break
    end
    local id, lane, record, state = jobIds[i], laneAt[i], records[i], stateRecords[i]
    local dueAt, special, bodySize
    if lane and mayStart(lane, id, record) or not lane and record then
      dueAt, special, bodySize = struct.unpack(SUMMARY, record)
      if state or special > 0 then
        dueAt = prepare(id, record, state, tickets[i])
        if lane and not dueAt then
          lane.ticket = 0
          lanes.look(lane)
        end
      end
    end

    if dueAt then
      local plain = not state and special == 0 and bodySize == 0
      local lease = plainLease
      if lane or not plain then
        lease = leases.encode(fence, deadline, 0, plain, lane and lane.key or '', grant)
      end
      db.write('HSET', 'lease', id, lease)
      if lane then
        lanes.start(lane, id, slotAt[i])
      end
      local row = count * 5
      rows[row + 1], rows[row + 2], rows[row + 3], rows[row + 4] = id, fence, record, state or 0
      rows[row + 5] = bodySize > 0 and db.call('HGET', 'body', id) or 0
      count = count + 1
      ids[count] = id
      bytes, waited = bytes + #record + bodySize, waited + (dueAt < now and now - dueAt or 0)
      partition.fence = fence
    else
      stale = stale + 1
      if not lane and id ~= '' then
        partition.passEntry()
      end
    end
  end
  partition.waited = partition.waited + waited / 1000000
end

-- Returns how many jobs the queue's own limits let start now, and its rate if it has one.
local function room(max)
  local fields = partition.fields
  if fields.queue_paused == '1' then
    return 0
  end
  local concurrency = partition.number('queue_concurrency', 0)
  if concurrency > 0 then
    max = math.min(max, concurrency - db.call('HLEN', 'lease'))
  end
  if partition.number('queue_rate_count', 0) == 0 then
    return max
  end
  local rate = policy.ofQueue()
  return math.min(max, rate.rateCount - require('pace').countStarts('', rate)), rate
end

-- Returns the ids claimed; five values for each (id, fence, record, state,
-- large body; 0 for what is missing); and when to ask again.
return function(want, period, worker)
  local max, rate = room(want)
  local deadline, grant = now + period, leases.encodeGrant(period, worker)
  while #ids < max and partition.lines ~= '' and bytes < MAX_BYTES and stale < MAX_STALE do
    round(ready.priority(1), max, deadline, grant)
  end

  if #ids > 0 then
    partition.started = partition.started + #ids
    leases.watch(deadline)
    if rate then
      require('pace').start('', rate, #ids)
    end
  end
  if #ids < want then
    partition.short = true
    if #ids < max and partition.lines ~= '' then
      return ids, rows, now
    end
    partition.stirred = false -- all that could be claimed has been
  end
  return ids, rows, rate and partition.lines ~= '' and require('pace').blockedUntil('', rate) or math.huge
end
