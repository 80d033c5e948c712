-- Makes a script safe to resend. ARGV[2] is the sender and ARGV[3] its
-- sequence number; the hash "reply" keeps each sender's last answer.
local db = require('db')

local replay = {}

local WINDOW = 10 * 60 * 1000000
local HEADER = require('layout').REPLY

local sender, sequence = ARGV[2], tonumber(ARGV[3])

function replay.remember(answer)
  db.call('HSET', 'reply', sender, struct.pack(HEADER, sequence, db.now) .. answer)
  return answer
end

-- Returns what this call was answered before, if it has been seen.
function replay.recall()
  local last = db.call('HGET', 'reply', sender)
  if not last then
    return nil
  end
  local lastSequence, _, answerAt = struct.unpack(HEADER, last)
  if lastSequence > sequence then
    error({ err = 'SUPERSEDED the sender has made a later call' })
  elseif lastSequence == sequence then
    -- Written again, because WAIT covers only its own connection's writes.
    return replay.remember(string.sub(last, answerAt))
  end
end

function replay.isStale(_, reply)
  local _, at = struct.unpack(HEADER, reply)
  return at + WINDOW <= db.now
end

return replay
