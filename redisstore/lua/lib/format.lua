-- Guards the stored format. Each slot's "meta" hash names the one it is in.
local format = { VERSION = 1 }

function format.check(stored)
  if stored and tonumber(stored) > format.VERSION then
    error({ err = 'NEWERFORMAT ' .. stored })
  end
end

return format
