#!lua flags=allow-oom
-- All that one node of a quorum does. It is one script, so that a client's
-- requests are made in the order it sent them. Go counts the votes.
--
-- ARGV[2]  the greatest fence that the client has seen on any node
-- ARGV[3]  how long a node that has lost data rests, in microseconds
-- ARGV[4…] requests, each a run of packed operations
--
-- Returns the time, the last fence, how long the node will still rest, the
-- server's run id, and for each request an answer to each operation.
local db = require('db')
local voter = require('quorum_voter')
local holds = require('quorum_holds')
local operations = require('quorum_operations')

voter.raise(tonumber(ARGV[2]))

local function answer(request)
  local answers, at = {}, 1
  while at <= #request do
    local op = {}
    op.kind, op.shard, op.key, op.number, op.memo, at = struct.unpack('<BBHc0dHc0', request, at)
    op.hold, at = holds.unpack(request, at)
    answers[#answers + 1] = operations[op.kind](op)
  end
  return answers
end

local replies = {}
for i = 4, #ARGV do
  replies[i - 3] = answer(ARGV[i])
end
voter.commit()
db.flush()
return { db.now, voter.fence, voter.restLeft(tonumber(ARGV[3])), voter.run, replies }
