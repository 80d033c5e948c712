#!lua flags=no-writes
-- A listing (see lib/page.lua) of the one job ARGV[6].
require('partition')
local page = require('page')

page.fill({ ARGV[6] })
return page.answer()
