#!lua flags=allow-oom
-- Writes the record ARGV[4] if its version is ARGV[5]: the value ARGV[6], or
-- without one a delete. Returns "1" if it did.
--
-- The hash "record" holds version and value, and the sorted set "names" their order.
local db = require('db')
local format = require('format')
local replay = require('replay')

format.check(db.call('HGET', 'meta', 'format'))
local first = replay.recall()
if first then
  return first
end

local name, value = ARGV[4], ARGV[6]
local stored = db.call('HGET', 'record', name)
if (stored and struct.unpack('<d', stored) or 0) ~= tonumber(ARGV[5]) then
  return replay.remember('0')
end

if value then
  local version = math.max((tonumber(db.call('HGET', 'meta', 'version')) or 0) + 1, db.now)
  db.write('HSET', 'meta', 'version', version)
  db.write('HSET', 'record', name, struct.pack('<d', version) .. value)
  db.write('ZADD', 'names', 0, name)
else
  db.write('HDEL', 'record', name)
  db.write('ZREM', 'names', name)
end
require('forget').where('reply', 20, replay.isStale)
db.flush()
return replay.remember('1')
