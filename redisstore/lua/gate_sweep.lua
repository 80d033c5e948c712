#!lua flags=allow-oom
-- One bounded round of upkeep on a gate.
local FORGET = 500

require('gate').open('')
require('forget').where('reply', FORGET, require('replay').isStale)
return require('line_sweep').asked()
