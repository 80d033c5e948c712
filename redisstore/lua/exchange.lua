#!lua flags=allow-oom
-- Settles attempts and then claims jobs.
--
-- ARGV[4] how many to claim, for how long, the jitter seed and the worker;
-- [5] the outcomes; [6...] the id of each outcome's job.
-- Returns { now, when to ask again or 0, a state for each outcome,
-- the jobs claimed (see lib/claim.lua) }.
local db = require('db')
local partition = require('partition')
local replay = require('replay')

local WANT = '<HdI4Hc0'
local ANSWER = '<ddHc0' -- the first and last fence and the states; the ids claimed follow

-- Builds a replay's answer, from the jobs whose leases still stand.
local function claimedBefore(answer)
  local leases = require('leases')
  local firstFence, lastFence, settled, idsAt = struct.unpack(ANSWER, answer)
  local ids, records, fences, extras = {}, {}, {}, {}
  for at = idsAt, #answer, 12 do
    local id = string.sub(answer, at, at + 11)
    local lease, record = leases.decode(db.call('HGET', 'lease', id)), db.call('HGET', 'job', id)
    if record and lease and lease.fence >= firstFence and lease.fence <= lastFence and lease.deadline > db.now then
      local n = #ids + 1
      ids[n], records[n], fences[n] = id, record, { n, lease.fence }
      extras[n] = { n - 1, db.call('HGET', 'state', id) or '', db.call('HGET', 'body', id) or '' }
    end
  end
  return { db.now, db.now, settled, { ids, records, fences, extras } }
end

local first = replay.recall()
if first then
  return claimedBefore(first)
end
if partition.wake <= db.now then
  require('overdue').catchUp()
end

local settled = ''
if #ARGV > 5 then
  partition.saveLanes()
  settled = require('settle')({ unpack(ARGV, 6) }, ARGV[5])
end

local max, period, seed, worker = struct.unpack(WANT, ARGV[4])
local fenceBefore = partition.fence
local askAt, claimed = math.huge, { {} }
if max > 0 then
  partition.jitterSeed = seed
  askAt, claimed = require('claim')(max, period, worker)
end

partition.commit()
local ids = claimed[1]
if settled ~= '' or #ids > 0 then
  replay.remember(struct.pack(ANSWER, fenceBefore + 1, partition.fence, #settled, settled) .. table.concat(ids))
end
askAt = math.min(askAt, partition.wake)
return { db.now, askAt == math.huge and 0 or math.max(askAt, db.now), settled, claimed }
