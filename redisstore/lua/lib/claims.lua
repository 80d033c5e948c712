-- The ids that jobs lay claim to, each scoped to a key: dedup ids in the hash
-- "dedup", and those of requests.lua. Only a claim's owner ever frees it.
local db = require('db')
local jobs = require('jobs')
local partition = require('partition')

local claims = { UNIQUE = 1, THROTTLE = 2, DEBOUNCE = 3 }

local DEDUP = '<c12Bd' -- owner, mode, when a throttle ends

local function field(key, id)
  return key .. '\0' .. id
end

-- Fetches ahead the dedup ids of some jobs.
function claims.prefetch(someJobs)
  local fields = {}
  for _, job in pairs(someJobs) do
    fields[#fields + 1] = job.dedupId ~= '' and field(job.key, job.dedupId) or nil
  end
  db.prefetch('dedup', fields)
end

-- Says whether a dedup claim has ended, and then whether that is because its job is gone.
function claims.isDedupOver(_, claim)
  local owner, mode, endsAt = struct.unpack(DEDUP, claim)
  if mode == claims.THROTTLE then
    return endsAt <= db.now, false
  end
  local gone = not jobs.exists(owner)
  return gone, gone
end

-- Returns the owner of a job's dedup id and the owner's mode, if it has one.
function claims.dedupOwner(job)
  local name = job.dedupId ~= '' and field(job.key, job.dedupId)
  local claim = name and db.get('dedup', name)
  if not claim then
    return nil
  end
  local over, orphaned = claims.isDedupOver(name, claim)
  if orphaned then
    partition.countRepair()
    db.set('dedup', name, false)
  elseif not over then
    return struct.unpack(DEDUP, claim)
  end
end

function claims.takeDedup(job, window)
  db.set('dedup', field(job.key, job.dedupId), struct.pack(DEDUP, job.id, job.dedupMode, db.now + window))
end

local function free(name, job, id)
  local claim = id ~= '' and db.get(name, field(job.key, id))
  if claim and string.sub(claim, 1, 12) == job.id then
    db.set(name, field(job.key, id), false)
  end
end

function claims.freeDedup(job)
  free('dedup', job, job.dedupId)
end

function claims.freeRequest(job)
  free('request', job, job.requestId)
end

return claims
