-- The second half of an exchange: starting jobs from the front of the lines.
local db = require('db')
local layout = require('layout')
local leases = require('leases')
local partition = require('partition')
local ready = require('ready')

local MAX_BYTES, MAX_STALE, MAX_ROUND = 4 * 1024 * 1024, 1000, 500
local SUMMARY, BODY_SIZE_AT, KEYLESS_ENTRY_SIZE = layout.JOB_SUMMARY, 13, struct.size(layout.ENTRY)
local NOT_PLAIN, PLAIN_KEYLESS, PLAIN_KEYED = layout.NOT_PLAIN, layout.PLAIN_KEYLESS, layout.PLAIN_KEYED

local now, unpackAt = db.now, struct.unpack
local answer, ids, fences, extras = { '' }, {}, {}, {}
local bytes, stale = 0, 0

-- Reads the lanes whose entries, at some positions, do not vouch for their
-- heads. Sets the job that each would start, and returns which are not express lanes.
local function readLanes(entries, positions, jobIds)
  local tickets, keys, slow, slowKeys = {}, {}, {}, {}
  for n, i in ipairs(positions) do
    tickets[n], keys[n] = ready.parse(entries[i])
  end
  local records, heads, settled = db.fetch('lane', keys), db.fetch('head', keys), partition.laneCursor < 0
  for n, i in ipairs(positions) do
    local ticket, isExpress, head, _
    if heads[n] then
      isExpress, ticket, _, head = 1, ready.parse(heads[n])
    elseif records[n] then
      ticket, isExpress, head = unpackAt(layout.LANE_FRONT, records[n])
    end
    jobIds[i] = ticket == tickets[n] and isExpress == 1 and settled and head or ''
    if ticket == tickets[n] and jobIds[i] == '' then
      slow[i], slowKeys[#slowKeys + 1] = keys[n], keys[n]
    end
  end
  if #slowKeys > 0 then
    local candidates = require('start').candidates(slowKeys)
    for i, key in pairs(slow) do
      jobIds[i] = candidates[key] or ''
    end
  end
  return slow
end

-- Returns, by position, each entry's job or '', and whether its lane is slow.
local function resolve(entries)
  local jobIds, unsure, sub, NONE = {}, {}, string.sub, ready.NONE
  local doubted, mayBeDoubted = partition.laneCursor < 0 and partition.doubted or math.huge, true
  for i = 1, #entries do
    local entry = entries[i]
    if #entry == 12 then
      jobIds[i] = entry
    else
      local id = sub(entry, 1, 12)
      jobIds[i] = id
      mayBeDoubted = mayBeDoubted and ready.parse(entry) <= doubted -- tickets never fall
      if (mayBeDoubted or id == NONE) and #entry > KEYLESS_ENTRY_SIZE then
        unsure[#unsure + 1] = i
      end
    end
  end
  return jobIds, #unsure > 0 and readLanes(entries, unsure, jobIds) or unsure
end

-- Starts a job that is not plain, and returns when it was due; or nil if its entry is stale.
local function startSlowly(entry, id, record, state)
  local ticket, key = ready.parse(entry)
  if key then
    return require('start').lane(key, id, record, state)
  end
  local dueAt = record and require('start').job(id, record, state, ticket)
  if not dueAt then
    partition.passEntry()
  end
  return dueAt
end

-- Adds a claimed job's state and large body to the answer, if it has either. Returns the size of that body.
local function addExtras(index, id, record, state)
  local bodySize = unpackAt('<I4', record, BODY_SIZE_AT)
  if state or bodySize > 0 then
    local last = #extras
    extras[last + 1], extras[last + 2] = index, state or ''
    extras[last + 3] = bodySize > 0 and db.call('HGET', 'body', id) or ''
  end
  return bodySize
end

-- Pops some entries of one line and starts their jobs, under one fence: a
-- lane has one place, so no key comes twice.
local function round(priority, max, lease)
  -- Popping more after stale entries gets past many of them in few rounds.
  local entries = ready.pop(priority, math.min(max - #ids + stale, MAX_ROUND))
  local jobIds, slow = resolve(entries)
  local records = db.fetch('job', jobIds)
  local stateRecords = db.call('EXISTS', 'state') == 1 and db.fetch('state', jobIds) or {}
  local leaseOfKind, leaseWrites, written = {}, {}, 0
  local lines, count, size, waited, outranked = partition.lines, #ids, bytes, 0, false
  lease.fence = math.max(partition.fence + 1, now)

  for i = 1, #entries do
    if count == max or size >= MAX_BYTES or outranked then
      ready.putBack(priority, entries, i)
      break
    end
    local id, record, state, kind = jobIds[i], records[i], stateRecords[i], PLAIN_KEYLESS
    local dueAt, _, special
    if record then
      dueAt, _, special = unpackAt(SUMMARY, record)
    end
    if slow[i] or (special ~= 0 or state) and id ~= '' then
      kind, dueAt = NOT_PLAIN, startSlowly(entries[i], id, record, state)
      -- A lane that starts several jobs may just have gone to a higher line.
      outranked = partition.lines ~= lines and ready.priority(1) > priority
      size = size + (dueAt and addExtras(count, id, record, state) or 0)
    elseif #entries[i] > KEYLESS_ENTRY_SIZE then
      kind = PLAIN_KEYED
    end

    if dueAt then
      local leaseRecord = leaseOfKind[kind]
      if not leaseRecord then
        lease.kind = kind
        leaseRecord = leases.encode(lease)
        leaseOfKind[kind] = leaseRecord
      end
      count, written = count + 1, written + 2
      ids[count], answer[count + 1], leaseWrites[written - 1], leaseWrites[written] = id, record, id, leaseRecord
      size, waited = size + #record, dueAt < now and waited + (now - dueAt) or waited
    else
      stale = stale + 1
    end
  end

  bytes = size
  if written > 0 then
    db.writeAll('HSET', 'lease', leaseWrites)
    partition.fence, partition.waited = lease.fence, partition.waited + waited / 1000000
    fences[#fences + 1] = struct.pack(layout.FENCE, count, lease.fence)
  end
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
  local rate = require('policy').ofQueue()
  return math.min(max, rate.rateCount - require('pace').countStarts('', rate)), rate
end

-- Returns the answer of exchange.lua without its head; the ids and fences for that; and when to ask again.
return function(want, period, worker)
  local max, rate = room(want)
  local lease = { deadline = now + period, cancelledAt = 0, startedAt = now, period = period, worker = worker }
  while #ids < max and partition.lines ~= '' and bytes < MAX_BYTES and stale < MAX_STALE do
    partition.saveLanes()
    round(ready.priority(1), max, lease)
  end

  if #ids > 0 then
    partition.started = partition.started + #ids
    leases.watch(lease.deadline)
    if rate then
      require('pace').start('', rate, #ids)
    end
  end
  local askAt = rate and partition.lines ~= '' and require('pace').blockedUntil('', rate) or math.huge
  if #ids < want then
    partition.short = true
    if #ids < max and partition.lines ~= '' then
      askAt = now
    else
      partition.stirred = false -- all that could be claimed has been
    end
  end
  for i = 1, #extras do
    answer[#ids + 1 + i] = extras[i]
  end
  return answer, table.concat(ids), table.concat(fences), askAt
end
