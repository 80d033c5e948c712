#!lua flags=no-writes
-- Describes a gate and its keys; see lib/line_view.lua. ARGV[2] is a fallback policy.
-- Returns { next cursor, rows, time, default policy, fallback policy }.
local db = require('db')

local fallback = require('gate').open(ARGV[2])
local cursor, rows = require('line_view')()
return { cursor, rows, db.now, db.get('meta', 'fields') or '', fallback }
