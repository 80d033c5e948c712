#!lua
-- Does what enqueue.lua would for a batch that needs only places in one line:
-- jobs of one priority, with no key and no order.
--
-- ARGV[4] salt; [5] the priority; [6...] each job's record.
local db = require('db')
local partition = require('partition')
local replay = require('replay')

local FIRST_JOB = 6

local first = replay.recall()
if first then
  return first
end
if partition.wake <= db.now then
  require('overdue').catchUp()
end

local ARGV, pack = ARGV, struct.pack
local salt, count, createdAt = ARGV[4], #ARGV - FIRST_JOB + 1, pack('<d', db.now)
local sequence, ids, writes = partition.nextSequence(count) - 1, {}, {}
for i = 1, count do
  local id = pack('>I7c5', sequence + i, salt)
  ids[i], writes[2 * i - 1], writes[2 * i] = id, id, createdAt .. ARGV[FIRST_JOB + i - 1]
end
db.writeAll('HSET', 'job', writes)
require('ready').pushAll(tonumber(ARGV[5]), ids)

partition.commit()
return replay.remember(string.rep('\0', count) .. table.concat(ids))
