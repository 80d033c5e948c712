-- The claim of an exchange that is resent: those of its jobs whose leases still stand.
local db = require('db')
local leases = require('leases')

-- Returns the jobs as exchange.lua answers with them.
return function(joinedIds, firstFence, lastFence)
  local ids, records, fences, extras = {}, {}, {}, {}
  for at = 1, #joinedIds, 12 do
    local id = string.sub(joinedIds, at, at + 11)
    local lease, record = leases.decode(db.call('HGET', 'lease', id)), db.call('HGET', 'job', id)
    if record and lease and lease.fence >= firstFence and lease.fence <= lastFence and lease.deadline > db.now then
      local n = #ids + 1
      ids[n], records[n], fences[2 * n - 1], fences[2 * n] = id, record, n, lease.fence
      extras[n] = { n - 1, db.call('HGET', 'state', id) or '', db.call('HGET', 'body', id) or '' }
    end
  end
  return table.concat(ids), records, fences, extras
end
