-- The operations of a quorum node, by the numbers that Go gives them. Each gets
-- a shard, a key, a number, a memo, and the hold that the client has in mind.
-- Those that vote answer with a verdict, and then with the key's hold if Go needs it.
local db = require('db')
local holds = require('quorum_holds')
local voter = require('quorum_voter')

local NO, YES, REVOKED = 0, 1, 2
local NO_TICKET = string.rep('\0', 16)
local MEMO = '<ddB' -- sequence number, time, verdict
local SWEEP_STEP = 200

local function ownTicket(op)
  local hold = holds.get(op.shard, op.key)
  return hold and hold.ticket == op.hold.ticket and hold or nil
end

-- Returns the key's hold if it has the fence and ticket named; zero names any.
local function named(op)
  local hold, want = holds.get(op.shard, op.key), op.hold
  if hold and hold.state ~= holds.CLAIMED and (want.fence == 0 or want.fence == hold.fence)
    and (want.ticket == NO_TICKET or want.ticket == hold.ticket) then
    return hold
  end
end

-- The first round: sets a free key aside for op.number microseconds.
local function claim(op)
  local hold = holds.get(op.shard, op.key)
  if not hold then
    hold = op.hold
    hold.state, hold.fence, hold.since, hold.deadline = holds.CLAIMED, voter.fence, db.now, db.now + op.number
    holds.put(op.shard, op.key, hold)
  end
  return { hold.ticket == op.hold.ticket and hold.state ~= holds.REVOKED and YES or NO, holds.pack(hold) }
end

-- The second round: stores the fence, and votes for it only if the key is still
-- the ticket's and no earlier holder here can have had a fence as great.
local function confirm(op)
  local hold, fence = ownTicket(op), op.hold.fence
  voter.raise(fence)
  if not hold or hold.state == holds.REVOKED or fence < hold.fence + (hold.state == holds.CLAIMED and 1 or 0) then
    return { NO }
  end
  hold.state, hold.fence, hold.lease = holds.HELD, fence, op.hold.lease
  hold.deadline = math.max(hold.deadline, db.now + hold.lease)
  holds.put(op.shard, op.key, hold)
  return { YES }
end

-- Takes back the vote of an attempt that failed.
local function withdraw(op)
  local hold = ownTicket(op)
  if hold and (hold.state == holds.CLAIMED or hold.fence == op.hold.fence) then
    holds.remove(op.shard, op.key)
  end
  return { YES }
end

-- Copies a hold that a majority has just voted for, for op.number microseconds.
-- One with a lower fence is a leftover.
local function adopt(op)
  local hold = holds.get(op.shard, op.key)
  voter.raise(op.hold.fence)
  if not hold or hold.state == holds.CLAIMED or hold.fence < op.hold.fence then
    op.hold.deadline = db.now + op.number
    holds.put(op.shard, op.key, op.hold)
  end
  return { YES }
end

local function renew(op)
  local hold = named(op)
  if not hold or hold.state == holds.REVOKED then
    return { hold and REVOKED or NO }
  end
  -- Never sooner, or a late renewal could cut short the lease that a newer one gave.
  hold.deadline = math.max(hold.deadline, db.now + (op.hold.lease > 0 and op.hold.lease or hold.lease))
  holds.put(op.shard, op.key, hold)
  return { YES, holds.pack(hold) }
end

local function leave(op)
  if ownTicket(op) then
    holds.remove(op.shard, op.key)
  end
  return { YES }
end

-- Makes an operation on the hold that is named, and answers a repeat as it did
-- at first. The memo names the sender, and op.number is its sequence number.
local function ending(finish)
  return function(op)
    local last = db.get('memos', op.memo)
    if last then
      local sequence, _, verdict = struct.unpack(MEMO, last)
      if sequence >= op.number then
        return { sequence == op.number and verdict or NO }
      end
    end
    local hold = named(op)
    local verdict = hold and finish(op, hold) or NO
    db.set('memos', op.memo, struct.pack(MEMO, op.number, db.now, verdict))
    return { verdict }
  end
end

local function release(op, hold)
  holds.remove(op.shard, op.key)
  return hold.state == holds.REVOKED and REVOKED or YES
end

local function revoke(op, hold)
  hold.state = holds.REVOKED
  holds.put(op.shard, op.key, hold)
  return YES
end

local function evict(op)
  holds.remove(op.shard, op.key)
  return YES
end

local function read(op)
  local hold = named(op)
  return hold and { YES, holds.pack(hold) } or { NO }
end

-- Answers with the last key looked at if more may follow, then with keys and their holds.
local function list(op)
  local keys = holds.keysAfter(op.shard, op.key, op.number)
  local answer = { keys[op.number] or '' }
  for _, key in ipairs(keys) do
    local hold = holds.get(op.shard, key)
    if not hold then
      holds.remove(op.shard, key)
    elseif hold.state ~= holds.CLAIMED then
      answer[#answer + 1] = key
      answer[#answer + 1] = holds.pack(hold)
    end
  end
  return answer
end

-- Votes for whether another sweep now would find more.
local function sweep(op)
  local forget = require('forget')
  local moreHolds = forget.where('holds:' .. op.shard, SWEEP_STEP, function(key)
    return not holds.get(op.shard, key)
  end)
  local moreMemos = forget.where('memos', SWEEP_STEP, require('replay').isStale)
  return { (moreHolds or moreMemos) and YES or NO }
end

-- Answers with the holds found lapsed and those found damaged, and starts counting again.
local function tally()
  local counts = db.call('HMGET', 'meta', 'lapsed', 'repairs')
  db.call('HDEL', 'meta', 'lapsed', 'repairs')
  return { tonumber(counts[1]) or 0, tonumber(counts[2]) or 0 }
end

local function found(op)
  voter.found(op.number)
  return { YES }
end

local function ping()
  db.call('HSET', 'meta', 'pinged', db.now)
  return { YES }
end

return {
  claim, confirm, withdraw, adopt, renew, leave, ending(release), ending(revoke), ending(evict),
  read, list, sweep, tally, found, ping,
}
