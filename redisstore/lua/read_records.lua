#!lua flags=no-writes
-- Returns { name, version and value }... for up to ARGV[4] records with names
-- between the bounds ARGV[2] and ARGV[3].
local db = require('db')
local format = require('format')

format.check(db.call('HGET', 'meta', 'format'))
local rows = {}
for _, name in ipairs(db.call('ZRANGEBYLEX', 'names', ARGV[2], ARGV[3], 'LIMIT', 0, ARGV[4])) do
  local record = db.call('HGET', 'record', name)
  rows[#rows + 1] = record and { name, record } or nil
end
return rows
