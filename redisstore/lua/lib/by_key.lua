-- Sorted sets that index jobs by key and time: "later" for scheduled jobs and
-- "history" for finished ones. A member is the key, a zero byte, the time and
-- the id, so that byte order is the order wanted.
local db = require('db')

local byKey = {}

function byKey.member(key, time, id)
  return struct.pack('>sI7c12', key, time, id)
end

-- Returns a member's time and id.
function byKey.parse(member)
  local time, id = struct.unpack('>I7c12', member, #member - 18)
  return time, id
end

-- Returns the bounds of a key's members.
function byKey.range(key)
  return '[' .. key .. '\0', '(' .. key .. '\1'
end

function byKey.first(name, key)
  local from, to = byKey.range(key)
  return db.call('ZRANGEBYLEX', name, from, to, 'LIMIT', 0, 1)[1]
end

-- Returns the job that a busy key is busy with: its lane's head, or else its earliest scheduled job.
function byKey.head(lane)
  if lane.slots ~= '' then
    return string.sub(lane.slots, 1, 12)
  elseif lane.queued > 0 then
    return lane.head
  end
  local member = lane.scheduled > 0 and byKey.first('later', lane.key)
  return member and select(2, byKey.parse(member))
end

return byKey
