#!lua flags=allow-oom
-- Makes every later fence greater than ARGV[2].
local partition = require('partition')

partition.fence = math.max(partition.fence, tonumber(ARGV[2]))
partition.commit()
return ''
