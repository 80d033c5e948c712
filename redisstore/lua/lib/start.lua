-- Starting a job that is not plain, or whose lane is not an express one.
local db = require('db')
local lanes = require('lanes')
local partition = require('partition')
local policy = require('policy')

local start = {}

local WAITING = 2
local SUMMARY = '<dxxxB' -- of a job's record: enqueue time, dedup mode

-- Reads lanes that have come to the front, and returns each one's candidate by key.
function start.candidates(keys)
  lanes.prefetch(keys)
  local ids, linked = {}, {}
  for _, key in ipairs(keys) do
    local lane = lanes.of(key)
    ids[key] = lanes.candidate(lane, policy.of(key))
    linked[#linked + 1] = lane.queued > 1 and lane.head or nil
  end
  db.prefetch('link', linked)
  return ids
end

-- Does what a job's first start needs. Returns when it was due, or nil if its entry is stale or it has expired.
function start.job(id, record, stateRecord, ticket)
  local createdAt, dedupMode = struct.unpack(SUMMARY, record)
  if not stateRecord and dedupMode == 0 then
    return createdAt
  end
  local jobs = require('jobs')
  local job = jobs.decode(id, record, stateRecord)
  local state = job.state
  if state.status ~= WAITING or job.key == '' and state.ticket ~= ticket then
    if job.key ~= '' then
      require('lane_edits').remove(lanes.of(job.key), id)
      partition.countRepair()
    end
    return nil
  elseif state.expiresAt > db.now then
    require('waiting').liftDeadline(job)
    jobs.save(job)
  elseif state.expiresAt > 0 then
    require('endings').cancel(job, 'expired')
    return nil
  end
  if dedupMode > 0 and dedupMode == require('claims').DEBOUNCE then
    require('claims').freeDedup(job)
  end
  return jobs.dueAt(job)
end

-- Starts a lane's candidate and returns when it was due; or else finds the lane a new place.
function start.lane(key, id, record, stateRecord)
  local lane, rules = lanes.of(key), policy.of(key)
  lane.ticket = 0
  local mayStart = record and not (rules.paced and require('pace').blockedUntil(key, rules))
  local dueAt = mayStart and start.job(id, record, stateRecord)
  if dueAt then
    lanes.start(lane, id)
    return dueAt
  end
  if id ~= '' and not record then
    require('lane_edits').remove(lane, id)
    require('jobs').erase(id)
    partition.countRepair()
  end
  lanes.look(lane)
end

return start
