#!lua flags=allow-oom
-- Makes steps on one shard of the locks; see lib/line_steps.lua.
return require('line_steps')(0)
