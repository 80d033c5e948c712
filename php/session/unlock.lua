-- Frees a session's lock if the caller still holds it.
-- KEYS: lock
-- ARGV: owner
-- Returns 1 if it was freed, and otherwise 0.
if redis.call('GET', KEYS[1]) == ARGV[1] then
  return redis.call('DEL', KEYS[1])
end
return 0
