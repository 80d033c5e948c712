-- A quorum node's holds. For each shard, the hash "holds:N" has them by key, and
-- the sorted set "keys:N" lists the keys in an order that every node shares.
local db = require('db')

-- A claim is a vote of the first round. Its fence is the node's last one at the time.
local holds = { CLAIMED = 1, HELD = 2, REVOKED = 3 }

local LAYOUT = '<c16BddddHc0'

function holds.unpack(packed, at)
  local hold = {}
  hold.ticket, hold.state, hold.fence, hold.since, hold.deadline, hold.lease, hold.holder, at =
    struct.unpack(LAYOUT, packed, at)
  return hold, at
end

function holds.pack(hold)
  return struct.pack(LAYOUT, hold.ticket, hold.state, hold.fence, hold.since, hold.deadline, hold.lease,
    #hold.holder, hold.holder)
end

function holds.put(shard, key, hold)
  db.set('holds:' .. shard, key, holds.pack(hold))
  db.write('ZADD', 'keys:' .. shard, 0, key)
end

function holds.remove(shard, key)
  db.set('holds:' .. shard, key, false)
  db.write('ZREM', 'keys:' .. shard, key)
end

-- Returns a key's hold. One that has lapsed or cannot be read is dropped, and counted.
function holds.get(shard, key)
  local packed = db.get('holds:' .. shard, key)
  if not packed then
    return nil
  end
  local readable, hold = pcall(holds.unpack, packed, 1)
  if readable and hold.deadline > db.now then
    return hold
  end
  holds.remove(shard, key)
  if not readable or hold.state ~= holds.CLAIMED then
    db.call('HINCRBY', 'meta', readable and 'lapsed' or 'repairs', 1)
  end
end

function holds.keysAfter(shard, key, limit)
  return db.call('ZRANGE', 'keys:' .. shard, '(' .. key, '+', 'BYLEX', 'LIMIT', 0, limit)
end

return holds
