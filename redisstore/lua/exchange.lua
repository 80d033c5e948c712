#!lua flags=allow-oom
-- Settles attempts and then claims jobs.
--
-- ARGV[4] how many to claim, for how long, the jitter seed and the worker;
-- [5] how many outcomes there are; [6] the outcomes (see lib/settle.lua); [7...]
-- the id of each one's job; and then each one's key, unless none has any.
-- Returns { now, when to ask again or 0, a state for each outcome, and then
-- the jobs claimed: their ids, joined; their records; how many so far and the
-- fence, for each fence; and for each job that has a state or a large body, its
-- index from 0 and those two }.
local meta = require('meta')
local now = require('slot').now
local replay = require('replay')

local WANT = '<HdI4Hc0'
local ANSWER = '<ddHc0' -- the first and last fence and the states; the ids claimed follow

local first = replay.recall()
if first then
  local firstFence, lastFence, settled, idsAt = struct.unpack(ANSWER, first)
  return { now, now, settled, require('claimed_before')(string.sub(first, idsAt), firstFence, lastFence) }
end

local max, period, seed, worker = struct.unpack(WANT, ARGV[4])
local outcomes, askAt, fenceBefore = ARGV[5] + 0, math.huge, meta.fence
local settled, ids, records, fences, extras
if meta.wake <= now then
  require('overdue').catchUp()
elseif outcomes <= 1 then
  local record
  settled, ids, record = require('single')(max, period, worker)
  records, fences = { record }, { 1, meta.fence }
end

if not settled then
  local partition = require('partition')
  settled, ids, records = '', '', nil
  if outcomes > 0 then
    partition.saveLanes()
    settled = require('settle')({ unpack(ARGV, 7, 6 + outcomes) }, { unpack(ARGV, 7 + outcomes) }, ARGV[6])
  end
  if max > 0 then
    partition.jitterSeed = seed
    askAt, ids, records, fences, extras = require('claim')(max, period, worker)
  end
  partition.commit()
end

if settled ~= '' or ids ~= '' then
  replay.remember(struct.pack(ANSWER, fenceBefore + 1, meta.fence, #settled, settled) .. ids)
end
askAt = math.min(askAt, meta.wake)
return { now, askAt == math.huge and 0 or math.max(askAt, now), settled, ids, records, fences, extras }
