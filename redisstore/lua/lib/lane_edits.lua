-- The rarer changes to a lane: all but joining at the back and leaving at the front.
local db = require('db')
local lanes = require('lanes')

local edits = {}

local LINK, SLOT, NONE = lanes.LINK, lanes.SLOT, lanes.NONE
local WAITING = 2

local function previousOf(id)
  local link = db.get('link', id)
  return link and string.sub(link, -12) or NONE
end

-- Returns the id behind id in the chain.
function edits.nextOf(id)
  local link = db.get('link', id)
  return link and string.sub(link, 1, 12)
end

function edits.isChained(lane, id)
  return lane.queued > 0 and (id == lane.tail or db.get('link', id) ~= false)
end

local function dropTail(lane)
  local tail = lane.beforeTail
  lane.tail, lane.beforeTail, lane.queued, lane.ordinal = tail, previousOf(tail), lane.queued - 1, lane.ordinal - 1
  db.set('link', tail, false)
end

local function dropMiddle(lane, id)
  local following, priority, ordinal, previous = struct.unpack(LINK, db.get('link', id))
  db.set('link', previous, struct.pack(LINK, following, priority, ordinal, previousOf(previous)))
  if following == lane.tail then
    lane.beforeTail = previous
  elseif db.get('link', following) then
    db.set('link', following, string.sub(db.get('link', following), 1, -13) .. previous)
  end
  db.set('link', id, false)
  lane.queued, lane.holes = lane.queued - 1, lane.holes + 1
end

-- Takes a job out of the lane, wherever it is.
function edits.remove(lane, id, front)
  if not lanes.slotOf(lane, id) and edits.isChained(lane, id) then
    if id == lane.head then
      lanes.shift(lane)
    elseif id == lane.tail then
      dropTail(lane)
    else
      dropMiddle(lane, id)
    end
  end
  lanes.release(lane, id, front)
end

-- Gives a job the first slot, waiting.
function edits.prepend(lane, id, priority)
  if lane.queued == 0 and lane.slots == '' then
    lane.since = db.now
  end
  lane.slots = struct.pack(SLOT, id, WAITING, priority) .. lane.slots
  lanes.look(lane)
end

-- Marks a started job as waiting or retrying.
function edits.mark(lane, id, state, priority, front)
  local at = lanes.slotOf(lane, id)
  if not at then -- the lane's record was lost
    at = 1
    edits.prepend(lane, id, priority)
  end
  lanes.setSlot(lane, at, struct.pack(SLOT, id, state, priority))
  lanes.look(lane, front)
end

-- Iterates over the id and state of each started job.
function edits.slots(lane)
  local slots, at = lane.slots, 1
  return function()
    if at <= #slots then
      local id, state = struct.unpack(SLOT, slots, at)
      at = at + lanes.SLOT_SIZE
      return id, state
    end
  end
end

return edits
