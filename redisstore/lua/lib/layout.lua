-- The layouts of the records that more than one module cuts or joins.
-- Each full record is explained by the module that owns it.
return {
  -- "counters" in "meta" (partition.lua): those that every job moves, those that
  -- rule out a short way, and the rest.
  COUNTERS = '<ddddd ddddddBBc0 ddddddd',
  TALLY = '<ddddd',
  TALLY_AND_ALERTS = '<ddddd ddddddBB',

  REPLY = '<dd', -- replay.lua: sequence number and time, before the answer
  EXCHANGED = '<ddHc0', -- an exchange's answer: first and last fence and the states, before the ids claimed
  WANT = '<HdI4Hc0', -- how many to claim, for how long, the jitter seed and the worker
  OUTCOME = '<dHc0B', -- fence, the job's key if the worker gave it, and a verdict or else 0 for a bare completion

  LEASE = '<dddBddHc0', -- leases.lua
  -- Redis searches a hash linearly while it is small and no value is over 64 bytes.
  LEASE_PADDING = '                      ',

  JOB_SUMMARY = '<dxxHI4', -- jobs.lua: enqueue time, exclusive and dedup mode, size of a large body
  LANE_FRONT = '<dBc12I4', -- lanes.lua: ticket, express, head, queued
  LANE_PLACE = '<bbd', -- what follows that: the head's priority, the line and since when
  LANE_REST_AT = 36, -- where the rest starts, with the count of scheduled jobs
  LINK_NEXT = '<c12b', -- lanes.lua: the next id and its priority, before the previous id
}
