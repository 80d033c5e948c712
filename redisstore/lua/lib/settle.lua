-- The first half of an exchange: ending the attempts that a worker reports.
local db = require('db')
local lanes = require('lanes')
local leases = require('leases')
local partition = require('partition')
local retention = require('retention')

local OUTCOME = '<dBB' -- fence, verdict, whether details follow
local DETAILS = '<dI4c0I4c0Hc0I4c0'
local NO_DETAILS = { delay = 0, result = '', progress = '', code = '', message = '' }
local COMPLETE, DONE = 1, 5

local keepsDone = retention.keeps(DONE)
local doneAt, doneStates = string.format('%d', db.now), {}

-- Plain jobs claimed and completed together share one state record.
local function doneState(lease)
  local record = doneStates[lease.fence]
  if not record then
    local states = require('states')
    local state = states.new()
    local startedAt, _, worker = leases.decodeGrant(lease.grant)
    state.status, state.attempt, state.finishedAt = DONE, 1, db.now
    state.fence, state.startedAt, state.worker = lease.fence, startedAt, worker
    record = states.encode(state)
    doneStates[lease.fence] = record
  end
  return record
end

-- Does what endings.settle would, for the common case, without reading the job.
local function completePlain(id, lease)
  local key = lease.key
  leases.drop(id)
  if key ~= '' then
    local lane = lanes.of(key)
    lanes.rest(lane)
    lanes.release(lane, id)
  end
  partition.done, partition.finished = partition.done + 1, true
  if not keepsDone then
    return db.write('HDEL', 'job', id)
  end
  db.write('HSET', 'state', id, doneState(lease))
  db.write('ZADD', 'done', doneAt, id)
  if key ~= '' then
    retention.index(key, id, false)
  end
end

local function readDetails(outcomes, at)
  local details = {}
  details.delay, details.result, details.progress, details.code, details.message, at =
    struct.unpack(DETAILS, outcomes, at)
  return details, at
end

-- Sorts the outcomes whose leases hold into plain completions and the rest, each by position.
local function sort(ids, outcomes)
  local records = db.fetch('lease', ids)
  local plain, others, otherIds, keys = {}, {}, {}, {}
  local at, lease = 1, nil
  for i = 1, #ids do
    local fence, verdict, detailed, details
    fence, verdict, detailed, at = struct.unpack(OUTCOME, outcomes, at)
    if detailed == 1 then
      details, at = readDetails(outcomes, at)
    end
    if records[i] ~= records[i - 1] then
      lease = leases.decode(records[i])
    end
    plain[i] = false
    if leases.isHeld(lease, fence) then
      if lease.plain and verdict == COMPLETE and not details then
        plain[i] = lease
        keys[#keys + 1] = lease.key ~= '' and lease.key or nil
      else
        others[i], otherIds[#otherIds + 1] = { verdict = verdict, details = details or NO_DETAILS }, ids[i]
      end
    end
  end
  lanes.prefetch(keys)
  return plain, others, otherIds
end

-- Returns a byte for each outcome: the state that its job took, or 0 if the lease was lost.
return function(ids, outcomes)
  local plain, others, otherIds = sort(ids, outcomes)
  local byId
  if #otherIds > 0 then
    byId = require('jobs').load(otherIds)
    require('claims').prefetch(byId)
  end
  local settled = {}
  for i = 1, #ids do
    local job = others[i] and byId[ids[i]]
    if plain[i] then
      completePlain(ids[i], plain[i])
      settled[i] = DONE
    else
      settled[i] = job and require('endings').settle(job, others[i].verdict, others[i].details) or 0
    end
  end
  return string.char(unpack(settled))
end
