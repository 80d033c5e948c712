#!lua flags=allow-oom
-- Removes the last keys of a partition that was erased at the epoch ARGV[2] or
-- before, once the floor ARGV[3] stands for its fence. Answers as erase.lua does.
local db = require('db')
local deletion = require('deletion')
local partition = require('partition')

-- Spares those that are lasting.
local function dropReplies()
  local replies, senders = db.call('HGETALL', 'reply'), {}
  for i = 1, #replies, 2 do
    if select(2, struct.unpack(require('layout').REPLY, replies[i + 1])) < require('replay').LASTING_FROM then
      senders[#senders + 1] = replies[i]
    end
  end
  db.writeAll('HDEL', 'reply', senders)
end

if deletion.freeStarts() then
  return deletion.answer(false, true)
end
local due = partition.fields.stage and deletion.epoch() <= tonumber(ARGV[2])
if not due or deletion.holds(deletion.GUARD_ALL) then
  return deletion.answer(due, false)
elseif partition.fence > math.max(db.now, tonumber(ARGV[3])) then
  return deletion.answer(false, true)
end
deletion.dropJobs()
dropReplies()
deletion.unlink({ 'meta' })
return deletion.answer(false, false)
