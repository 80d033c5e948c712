-- Request ids, in the hash "request". A field is a key, a zero byte and the id.
local db = require('db')

local requests = {}

local REQUEST = '<c12dc16' -- job, when it is forgotten, digest of kind and payload
local DUPLICATE, REUSED = 1, 3

function requests.isOver(_, claim)
  return struct.unpack('<d', claim, 13) <= db.now
end

-- Returns the code and the id that answer a request that has been seen.
function requests.answer(field, digest)
  local claim = db.get('request', field)
  if claim and not requests.isOver(field, claim) then
    local id, _, firstDigest = struct.unpack(REQUEST, claim)
    return firstDigest == digest and DUPLICATE or REUSED, id
  end
end

function requests.record(field, digest, answeredId, window)
  db.set('request', field, struct.pack(REQUEST, answeredId, db.now + window, digest))
end

return requests
