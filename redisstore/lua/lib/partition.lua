-- What a partition knows about itself: counters and the queue's fields, read
-- from "meta" once and written back by commit.
local db = require('db')
local format = require('format')

local COUNTERS = require('layout').COUNTERS

local stored = db.call('HMGET', 'meta', 'format', 'counters', 'fields')
format.check(stored[1])

local NEVER = math.huge
local fence, started, done, waited, unindexed,
  wake, lapse, lapseSeen, laneCursor, watchedUntil, pacedAt, idle, lines,
  sequence, leaseCursor, failed, repairs, lapsed, withdrawn, doubted = struct.unpack(COUNTERS,
    stored[2] or struct.pack(COUNTERS, 0, 0, 0, 0, 0, NEVER, NEVER, NEVER, -1, 0, 0, 0, 0, '', 0, 0, 0, 0, 0, 0, 0))
if pacedAt > db.now then -- the clock went back, so lanes that wait out a gap have the wrong time for its end
  pacedAt, laneCursor, wake = db.now, 0, math.min(wake, db.now)
end

local partition = {
  fields = stored[3] and cjson.decode(stored[3]) or {},
  fence = fence,
  wake = wake, -- time alone brings nothing before this
  lapse = lapse, -- no lease lapses before this
  lapseSeen = lapseSeen, -- the earliest deadline met in the present pass over the leases
  leaseCursor = leaseCursor,
  laneCursor = laneCursor, -- of the pass that follows a change of fields; -1 without one
  watchedUntil = watchedUntil, -- finishes are published until then
  unindexed = unindexed, -- when a job with a key last finished outside "history"
  started = started,
  done = done,
  failed = failed,
  waited = waited,
  repairs = repairs,
  lapsed = lapsed,
  withdrawn = withdrawn, -- entries that keyless jobs have left behind in the lines
  doubted = doubted, -- the highest ticket of an express lane that changed while in line
  pacedAt = pacedAt, -- when a lane was last made to wait for its pace
  lines = lines, -- a byte for each priority in use, highest first

  -- What this call has done that others may be waiting for.
  stirred = false, -- there may be more to claim
  sooner = false, -- wake has become earlier
  finished = false,
  short = false, -- its own claim has come back short

  behind = false, -- more jobs are due than this call has promoted
  jitterSeed = 0, -- for the gaps that this call begins; 0 is no jitter
}

-- Returns the next of the numbers that order ids and places in line, or the first of a count of them.
function partition.nextSequence(count)
  local first = sequence < db.now and db.now or sequence + 1
  sequence = first + (count or 1) - 1
  return first
end

function partition.number(field, default)
  return tonumber(partition.fields[field]) or default
end

function partition.wakeAt(time)
  if time < partition.wake then
    partition.wake, partition.sooner = time, true
  end
end

function partition.countRepair()
  partition.repairs = partition.repairs + 1
end

-- Accounts for a keyless job's stale entry. One that no job left behind is that of a lost record.
function partition.passEntry()
  if partition.withdrawn > 0 then
    partition.withdrawn = partition.withdrawn - 1
  else
    partition.countRepair()
  end
end

-- Writes the lanes that have changed, and forgets all that were read. Module
-- lanes replaces this, so that a call that never loads it pays nothing.
function partition.saveLanes() end

function partition.commit()
  partition.saveLanes()
  local p = partition
  -- idle says that a claim has come back short since the last hint.
  if idle == 1 and (p.sooner or p.stirred and p.lines ~= '') then
    idle = 0
    db.publish('ready')
  end
  if p.finished and db.now < p.watchedUntil then
    db.publish('finished')
  end
  local counters = struct.pack(COUNTERS, p.fence, p.started, p.done, p.waited, p.unindexed,
    p.wake, p.lapse, p.lapseSeen, p.laneCursor, p.watchedUntil, p.pacedAt, p.short and 1 or idle, #p.lines, p.lines,
    sequence, p.leaseCursor, p.failed, p.repairs, p.lapsed, p.withdrawn, p.doubted)
  if not stored[1] then
    db.call('HSET', 'meta', 'format', format.VERSION)
  end
  if counters ~= stored[2] then
    db.call('HSET', 'meta', 'counters', counters)
  end
  db.flush()
end

return partition
