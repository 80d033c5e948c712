#!lua flags=allow-oom
-- Settles attempts and then claims jobs.
--
-- ARGV[4] how many to claim, for how long, the jitter seed and the worker;
-- [5] the outcomes; [6...] the id of each outcome's job.
-- Returns { now, when to ask again or 0, a state for each outcome, and then
-- the jobs claimed: their ids, joined; their records; how many so far and the
-- fence, for each fence; and for each job that has a state or a large body, its
-- index from 0 and those two }.
local shortAnswer = #ARGV == 6 and require('hot_lane')()
if shortAnswer then
  return shortAnswer
end

local db = require('db')
local layout = require('layout')
local partition = require('partition')
local replay = require('replay')

-- Builds a replay's answer, from the jobs whose leases still stand.
local function claimedBefore(answer)
  local leases = require('leases')
  local firstFence, lastFence, settled, idsAt = struct.unpack(layout.EXCHANGED, answer)
  local ids, records, fences, extras = {}, {}, {}, {}
  for at = idsAt, #answer, 12 do
    local id = string.sub(answer, at, at + 11)
    local lease, record = leases.decode(db.call('HGET', 'lease', id)), db.call('HGET', 'job', id)
    if record and lease and lease.fence >= firstFence and lease.fence <= lastFence and lease.deadline > db.now then
      local n = #ids + 1
      ids[n], records[n], fences[2 * n - 1], fences[2 * n] = id, record, n, lease.fence
      extras[n] = { n - 1, db.call('HGET', 'state', id) or '', db.call('HGET', 'body', id) or '' }
    end
  end
  return { db.now, db.now, settled, table.concat(ids), records, fences, extras }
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

local max, period, seed, worker = struct.unpack(layout.WANT, ARGV[4])
local fenceBefore = partition.fence
local askAt, ids = math.huge, ''
local records, fences, extras
if max > 0 then
  partition.jitterSeed = seed
  askAt, ids, records, fences, extras = require('claim')(max, period, worker)
end

partition.commit()
if settled ~= '' or ids ~= '' then
  replay.remember(struct.pack(layout.EXCHANGED, fenceBefore + 1, partition.fence, #settled, settled) .. ids)
end
askAt = math.min(askAt, partition.wake)
return { db.now, askAt == math.huge and 0 or math.max(askAt, db.now), settled, ids, records, fences, extras }
