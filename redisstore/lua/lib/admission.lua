-- The checks that a new job passes after that of its request id, and its creation.
local byKey = require('by_key')
local claims = require('claims')
local db = require('db')
local jobs = require('jobs')
local lanes = require('lanes')
local partition = require('partition')
local policy = require('policy')
local states = require('states')
local waiting = require('waiting')

local admission = {}

local CREATED, DUPLICATE, REPLACED, KEY_BUSY, LANE_FULL = 0, 1, 2, 4, 5

-- Says whether a key has at least limit unfinished jobs that really exist.
local function holdsAtLeast(lane, limit)
  if lanes.unfinished(lane) < limit then
    return false
  end
  local repair = require('repair')
  repair.lane(lane, repair.counted)
  return lanes.unfinished(lane) >= limit
end

-- Returns the job that keeps an exclusive job out, if there is one.
function admission.blocker(job)
  local lane = job.exclusive and lanes.of(job.key)
  return lane and holdsAtLeast(lane, 1) and byKey.head(lane)
end

local function dueTime(job, order)
  local window = job.dedupMode == claims.DEBOUNCE and order.window or 0
  return math.max(db.now + math.max(order.delay, window), order.runAt)
end

local function debounce(owner, job, order)
  jobs.replace(owner, job, order.body)
  if owner.state.status ~= states.SCHEDULED or owner.state.held then
    return
  end
  local due = dueTime(job, order)
  if order.maxWait > 0 then
    due = math.min(due, math.max(owner.createdAt + order.maxWait, owner.state.dueAt))
  end
  waiting.unschedule(owner)
  waiting.makeDue(owner, due)
  waiting.expireFrom(owner, owner.state.dueAt)
  jobs.save(owner)
end

local function create(job, order, salt)
  job.id = struct.pack('>I7c5', partition.nextSequence(), salt)
  db.write('HSET', 'job', job.id, job.record)
  if job.bodySize > 0 then
    db.write('HSET', 'body', job.id, order.body)
  end
  if job.dedupId ~= '' then
    claims.takeDedup(job, order.window)
  end

  local due = dueTime(job, order)
  if order.held then
    job.state.held = true
    waiting.schedule(job)
  elseif job.key == '' and due <= db.now then
    require('ready').push(job.priority, job.id)
  else
    waiting.makeDue(job, due)
  end
  waiting.expireFrom(job, math.max(job.state.dueAt, db.now))
  if job.state.status == states.SCHEDULED or job.state.expiresAt > 0 then
    jobs.save(job)
  end
end

-- Returns the code and the id that answer a new job.
function admission.admit(job, order, salt)
  local owner, ownerMode = claims.dedupOwner(job)
  if owner and ownerMode == claims.DEBOUNCE and job.dedupMode == claims.DEBOUNCE then
    debounce(jobs.get(owner), job, order)
    return REPLACED, owner
  elseif owner then
    return DUPLICATE, owner
  end
  local blocker = admission.blocker(job)
  if blocker then
    return KEY_BUSY, blocker
  end
  local maxBacklog = job.key ~= '' and policy.of(job.key).maxBacklog or 0
  if maxBacklog > 0 and holdsAtLeast(lanes.of(job.key), maxBacklog) then
    return LANE_FULL, lanes.NONE
  end
  create(job, order, salt)
  return CREATED, job.id
end

return admission
