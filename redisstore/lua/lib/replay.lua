-- Makes a script safe to resend. ARGV[2] is the sender and ARGV[3] its
-- sequence number; the hash "reply" keeps each sender's last answer.
local slot = require('slot')

local WINDOW = 10 * 60 * 1000000
local LASTING_FROM = 2 ^ 53 - 1 -- store.LastingFrom
local HEADER = require('layout').REPLY

-- Keeps an answer for the window, which counts from now unless a time is given.
local function remember(answer, from)
  redis.call('HSET', slot.base .. 'reply', ARGV[2], struct.pack(HEADER, ARGV[3], from or slot.now) .. answer)
  return answer
end

-- Returns what this call was answered before, if it has been seen.
local function recall()
  local last = redis.call('HGET', slot.base .. 'reply', ARGV[2])
  if not last then
    return nil
  end
  local sequence, lastSequence, from, answerAt = ARGV[3] + 0, struct.unpack(HEADER, last)
  if lastSequence > sequence then
    error({ err = 'SUPERSEDED the sender has made a later call' })
  elseif lastSequence == sequence then
    -- Written again, because WAIT covers only its own connection's writes.
    return remember(string.sub(last, answerAt), math.max(from, slot.now))
  end
end

local function isStale(_, reply)
  local _, at = struct.unpack(HEADER, reply)
  return at + WINDOW <= slot.now
end

return { remember = remember, recall = recall, isStale = isStale, LASTING_FROM = LASTING_FROM }
