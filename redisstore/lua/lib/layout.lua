-- The layouts of the records that more than one module cuts or joins.
-- Each full record is explained by the module that owns it.
return {
  -- meta.lua: the counters that every job moves, then those that rule out hot_lane.lua, then the rest.
  COUNTERS = '<ddddd ddddddBBc0 ddddddd',
  TALLY = '<ddddd',
  TALLY_AND_ALERTS = '<ddddd ddddddBB',

  REPLY = '<dd', -- replay.lua: sequence number and time, before the answer

  -- exchange.lua
  WANT = '<HdI4Hc0', -- how many to claim, for how long, the jitter seed and the worker
  HEAD = '<ddHc0Hc0', -- of the answer: now, when to ask again or 0, the states and the fences, before the ids
  FENCE = '<Hd', -- how many jobs have been claimed up to the last with a fence, and that fence
  REMEMBERED = '<ddHc0', -- for a replay: the first and last fence and the states, before the ids
  RUN = '<HdB', -- settle.lua: how many outcomes, their fence, and a verdict or else 0 for bare completions

  LEASE = '<dddBddHc0', -- leases.lua
  NOT_PLAIN = 0, PLAIN_KEYLESS = 1, PLAIN_KEYED = 2, -- a lease's kind
  -- Redis searches a hash linearly while it is small and no value is over 64 bytes.
  LEASE_PADDING = '                      ',

  JOB_SUMMARY = '<dHI6', -- jobs.lua: enqueue time; version and priority; 0 unless exclusive, deduplicated or large

  -- lanes.lua
  LANE_FRONT = '<dBc12I4c12', -- ticket, express, head, how many are scheduled, tail
  LINK = '<c12bI6c12', -- the next job's id, priority and ordinal, and the previous id
  STAMP = '<dd', -- a ticket, and since when the lane has had this head
  ENTRY = '<c12bI6c12dd', -- ready.lua: a link and a stamp, before a lane's key
}
