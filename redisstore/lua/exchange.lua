#!lua flags=allow-oom
-- Settles attempts and then claims jobs.
--
-- ARGV[4] how many to claim, for how long, the jitter seed and the worker;
-- [5] the outcomes; [6...] the id of each outcome's job.
-- Returns { now, when to ask again or 0, a state for each outcome, the rows of the claimed jobs }.
local db = require('db')
local lanes = require('lanes')
local partition = require('partition')
local replay = require('replay')

local WANT = '<HdI4Hc0'
local ANSWER = '<ddHc0' -- the first and last fence and the states; the ids claimed follow

-- Builds a replay's rows, from the jobs whose leases still stand.
local function claimedBefore(answer)
  local leases = require('leases')
  local firstFence, lastFence, settled, idsAt = struct.unpack(ANSWER, answer)
  local rows = {}
  for at = idsAt, #answer, 12 do
    local id = string.sub(answer, at, at + 11)
    local lease, record = leases.decode(db.call('HGET', 'lease', id)), db.call('HGET', 'job', id)
    if record and lease and lease.fence >= firstFence and lease.fence <= lastFence and lease.deadline > db.now then
      local state, body = db.call('HGET', 'state', id), db.call('HGET', 'body', id)
      for _, value in ipairs({ id, lease.fence, record, state or 0, body or 0 }) do
        rows[#rows + 1] = value
      end
    end
  end
  return { db.now, db.now, settled, rows }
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
  settled = require('settle')({ unpack(ARGV, 6) }, ARGV[5])
end

local max, period, seed, worker = struct.unpack(WANT, ARGV[4])
local fenceBefore = partition.fence
local ids, rows, askAt = {}, {}, math.huge
if max > 0 then
  partition.jitterSeed = seed
  ids, rows, askAt = require('claim')(max, period, worker)
end

lanes.commit()
if settled ~= '' or #ids > 0 then
  replay.remember(struct.pack(ANSWER, fenceBefore + 1, partition.fence, #settled, settled) .. table.concat(ids))
end
askAt = math.min(askAt, partition.wake)
return { db.now, askAt == math.huge and 0 or math.max(askAt, db.now), settled, rows }
