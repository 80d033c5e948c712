#!lua flags=allow-oom
-- Makes every later fence of a shard of the locks greater than ARGV[2].
local book = require('line_book')

book.open({})
book.fence = math.max(book.fence, tonumber(ARGV[2]))
book.commit()
return ''
