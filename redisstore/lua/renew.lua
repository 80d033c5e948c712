#!lua flags=allow-oom
-- Extends leases and records progress.
--
-- ARGV[2] each renewal's fence, timeout and progress; [3...] each one's job.
-- Returns a byte for each: 0 refused, 1 held, 2 held and asked to stop.
local db = require('db')
local layout = require('layout')
local leases = require('leases')
local partition = require('partition')
local states = require('states')

local RENEWAL = '<ddI4c0'

-- A job that should have stopped keeps its lease for one more period.
local function renew(id, lease, timeout, progress)
  local period = lease.period
  local stopAt = math.min(timeout > 0 and lease.startedAt + timeout or math.huge,
    lease.cancelledAt > 0 and lease.cancelledAt or math.huge)
  if db.now >= stopAt + period then
    return 0
  end
  if db.call('HEXISTS', 'job', id) == 0 then -- its record is lost: let the lease lapse now, to be repaired
    period, progress = 0, ''
  end
  if progress ~= '' then
    local state = states.decode(db.call('HGET', 'state', id))
    state.progress, lease.kind = progress, layout.NOT_PLAIN
    db.write('HSET', 'state', id, states.encode(state))
  end
  lease.deadline = db.now + period
  leases.save(id, lease)
  leases.watch(lease.deadline)
  return period == 0 and 0 or lease.cancelledAt > 0 and 2 or 1
end

local ids = { unpack(ARGV, 3) }
local records, answers, at = db.fetch('lease', ids), {}, 1
for i, id in ipairs(ids) do
  local fence, timeout, progress
  fence, timeout, progress, at = struct.unpack(RENEWAL, ARGV[2], at)
  local lease = leases.decode(records[i])
  answers[i] = leases.isHeld(lease, fence) and renew(id, lease, timeout, progress) or 0
end

partition.commit()
return string.char(unpack(answers))
