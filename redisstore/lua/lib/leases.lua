-- The hash "lease" holds a record for each running job, and for no other.
local db = require('db')
local partition = require('partition')

local leases = {}

local LEASE = '<dddBHc0Hc0'
local GRANT = '<ddHc0' -- start, period, worker: alike for all the jobs of one claim
local SMALLEST = 29 + 18

-- A plain job has no state, dedup id, exclusive key or large body, so it can
-- be completed from its lease alone.
function leases.encode(fence, deadline, cancelledAt, plain, key, grant)
  return struct.pack(LEASE, fence, deadline, cancelledAt, plain and 1 or 0, #key, key, #grant, grant)
end

-- Returns nil for a record that is missing or damaged.
function leases.decode(record)
  if not record or #record < SMALLEST then
    return nil
  end
  local fence, deadline, cancelledAt, plain, key, grant = struct.unpack(LEASE, record)
  return { fence = fence, deadline = deadline, cancelledAt = cancelledAt, plain = plain == 1, key = key, grant = grant }
end

function leases.save(id, lease)
  db.write('HSET', 'lease', id,
    leases.encode(lease.fence, lease.deadline, lease.cancelledAt, lease.plain, lease.key, lease.grant))
end

function leases.isHeld(lease, fence)
  return lease and lease.fence == fence and lease.deadline > db.now
end

function leases.encodeGrant(period, worker)
  return struct.pack(GRANT, db.now, period, #worker, worker)
end

-- Returns when the attempt started, the lease's period, and the worker.
function leases.decodeGrant(grant)
  return struct.unpack(GRANT, grant)
end

-- Sees to it that the leases are looked through by a new deadline.
function leases.watch(deadline)
  partition.lapse = math.min(partition.lapse, deadline)
  partition.lapseSeen = math.min(partition.lapseSeen, deadline)
  partition.wakeAt(deadline)
end

function leases.drop(id)
  db.write('HDEL', 'lease', id)
  if partition.fields.queue_concurrency then
    partition.stirred = true
  end
end

return leases
