-- Saves a session if the caller still holds its lock and nobody has written it since it was read.
-- KEYS: session, lock
-- ARGV: owner, SHA-1 of the data that was read ('' if there was none), lifetime in seconds, new data
-- Returns 'saved', 'lock_lost' or 'conflict'.
if redis.call('GET', KEYS[2]) ~= ARGV[1] then
  return 'lock_lost'
end
local stored = redis.call('GET', KEYS[1])
if (stored and redis.sha1hex(stored) or '') ~= ARGV[2] then
  return 'conflict'
end
redis.call('SETEX', KEYS[1], ARGV[3], ARGV[4])
return 'saved'
