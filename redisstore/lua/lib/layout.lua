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
  -- Redis searches a hash linearly while it is small and no value is over 64 bytes.
  LEASE_PADDING = '                      ',

  ENTRY = '<c12d', -- ready.lua: id and ticket, before a lane's key
  JOB_SUMMARY = '<dHI6', -- jobs.lua: enqueue time; version and priority; 0 unless exclusive, deduplicated or large
  LANE_FRONT = '<dBc12I4', -- lanes.lua: ticket, express, head, queued
  LANE_PLACE = '<bbd', -- what follows that: the head's priority, the line and since when
  LANE_REST_AT = 36, -- where the rest starts, with the count of scheduled jobs
  LINK_NEXT = '<c12b', -- lanes.lua: the next id and its priority, before the previous id
}
