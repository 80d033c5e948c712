#!lua flags=allow-oom
-- Checks the store's format, writes it, and returns the time.
local db = require('db')
local format = require('format')

format.check(db.call('HGET', 'meta', 'format'))
db.call('HSET', 'meta', 'format', format.VERSION)
return db.now
