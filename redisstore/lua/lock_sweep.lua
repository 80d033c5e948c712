#!lua flags=allow-oom
-- One bounded round of upkeep on a shard of the locks.
return require('line_sweep').asked()
