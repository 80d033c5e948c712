#!lua flags=no-writes
-- Describes locks; see lib/line_view.lua.
return { require('line_view')() }
