-- How attempts and jobs end.
local claims = require('claims')
local db = require('db')
local jobs = require('jobs')
local lanes = require('lanes')
local leases = require('leases')
local partition = require('partition')
local policy = require('policy')
local retention = require('retention')
local states = require('states')
local waiting = require('waiting')

local endings = {}

local COMPLETE, BACKOFF, FAIL, UNHANDLED, HAND_BACK = 1, 2, 3, 5, 6
local MAX_LOST_LEASES, MAX_ERRORS = 5, 10
local ERROR = '<I4dHc0I4c0' -- attempt, time, code, message

-- Frees what a job that is cancelled or deleted has laid claim to.
function endings.disown(job)
  claims.freeDedup(job)
  if job.state.held and job.state.status == states.SCHEDULED then
    claims.freeRequest(job)
  end
end

local function haltIfAsked(job)
  local lane = lanes.of(job.key)
  if policy.of(job.key).halt and lane.haltedBy == lanes.NONE then
    lane.haltedBy, job.state.halting = job.id, true
  end
end

-- Ends a job that holds no lease, and returns the state it took.
local function finish(job, status, reason, front, result)
  if status == states.CANCELLED then
    endings.disown(job)
  elseif job.dedupMode ~= claims.THROTTLE then
    claims.freeDedup(job)
  end
  if status == states.DONE then
    partition.done = partition.done + 1
  elseif status == states.FAILED then
    partition.failed = partition.failed + 1
    if job.key ~= '' then
      haltIfAsked(job)
    end
  end
  waiting.withdraw(job, front)
  partition.finished = true

  local state = job.state
  state.status, state.reason, state.finishedAt = status, reason, db.now
  if not state.halting and not retention.keeps(status) then
    jobs.erase(job.id)
    job.erased = true
    return status
  end
  jobs.save(job)
  db.write('ZADD', retention.setOf(job), db.now, job.id)
  if job.key ~= '' then
    retention.index(job.key, job.id, job.exclusive)
  end
  if result and result ~= '' then
    db.write('HSET', 'result', job.id, result)
  end
  return status
end

-- Moves what the lease says into the job's state, and says whether a cancel was requested.
local function closeAttempt(job)
  local state, lease = job.state, job.lease
  state.status, state.attempt = states.RUNNING, state.attempt + 1
  if lease then
    state.fence, state.startedAt, state.worker = lease.fence, lease.startedAt, lease.worker
  end
  job.lease = nil
  leases.drop(job.id)
  if job.key ~= '' then
    lanes.rest(lanes.of(job.key))
  end
  return lease and lease.cancelledAt > 0
end

local function addError(state, code, message)
  if state.errorCount == MAX_ERRORS then
    state.errors = string.sub(state.errors, (select(5, struct.unpack(ERROR, state.errors))))
  else
    state.errorCount = state.errorCount + 1
  end
  state.errors = state.errors .. struct.pack(ERROR, state.attempt, db.now, #code, code, #message, message)
end

local function runAgain(job, delay, front)
  waiting.again(job, delay, front)
  jobs.save(job)
  return job.state.status
end

function endings.cancel(job, reason)
  if job.lease then
    closeAttempt(job)
  end
  finish(job, states.CANCELLED, reason)
end

-- Ends an attempt as its worker asks, and returns the state that the job took.
function endings.settle(job, details)
  local state, verdict, cancelled = job.state, details.verdict, closeAttempt(job)
  state.progress = details.progress ~= '' and details.progress or state.progress
  if verdict ~= UNHANDLED then
    state.unhandledSince = 0
  elseif state.unhandledSince == 0 then
    state.unhandledSince = db.now
  end
  if verdict == BACKOFF or verdict == FAIL then
    state.failures = state.failures + 1
    addError(state, details.code, details.message)
  end

  if verdict == COMPLETE then
    return finish(job, states.DONE, '', false, details.result)
  elseif cancelled then
    return finish(job, states.CANCELLED, 'requested', verdict == HAND_BACK)
  elseif verdict == FAIL then
    return finish(job, states.FAILED, '')
  elseif verdict == HAND_BACK then
    return runAgain(job, 0, true)
  end
  return runAgain(job, details.delay, false)
end

-- Ends an attempt whose lease has lapsed or vanished.
function endings.loseLease(job)
  local state, cancelled = job.state, closeAttempt(job)
  state.lostLeases = state.lostLeases + 1
  addError(state, 'lease_lost', '')
  if cancelled then
    finish(job, states.CANCELLED, 'requested', true)
  elseif state.lostLeases >= MAX_LOST_LEASES then
    finish(job, states.FAILED, 'lost_leases', true)
  else
    runAgain(job, 0, true)
  end
end

-- Ends a lane's halt, and leaves the job that caused it to retention.
function endings.resume(lane)
  local job = jobs.get(lane.haltedBy)
  db.write('ZREM', 'halting', lane.haltedBy)
  lane.haltedBy = lanes.NONE
  if job then
    job.state.halting = false
    jobs.save(job)
    db.write('ZADD', 'failed', job.state.finishedAt, job.id)
  end
end

return endings
