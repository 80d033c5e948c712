-- The layouts of the records that more than one module cuts or joins.
-- Each full record is explained by the module that owns it.
return {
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
