-- The lines that claims take from: a list "ready:PRIORITY" for each priority.
--
-- A line is never searched. Each entry has a ticket, and is stale unless its
-- job or lane still holds that ticket. Tickets never fall from front to back: those
-- pushed at the front are negative.
--
-- An entry is one of:
--   a new keyless job's id, whose ticket is 0;
--   a keyless job's id and ticket;
--   a mark, a lane's ticket and its key;
--   another mark, an express lane's ticket, its head and its key.
local db = require('db')
local partition = require('partition')

local ready = {}

local LANE_MARK, EXPRESS_MARK = 255, 254 -- no id starts with either

local byte, sub, unpackAt, write = string.byte, string.sub, struct.unpack, db.write
local names = {} -- of the lines that this call knows to be in use

local function open(priority)
  local lines, mark = partition.lines, priority + 128
  local at = 1
  while at <= #lines and string.byte(lines, at) > mark do
    at = at + 1
  end
  if string.byte(lines, at) ~= mark then
    partition.lines = string.sub(lines, 1, at - 1) .. string.char(mark) .. string.sub(lines, at)
  end
  names[priority] = 'ready:' .. priority
  partition.stirred = true
  return names[priority]
end

local function close(priority)
  local lines = partition.lines
  local at = string.find(lines, string.char(priority + 128), 1, true)
  partition.lines = string.sub(lines, 1, at - 1) .. string.sub(lines, at + 1)
  names[priority] = nil
end

local function push(priority, entry, front)
  write(front and 'LPUSH' or 'RPUSH', names[priority] or open(priority), entry)
end
ready.push = push

-- Gives a keyless job a place, and returns its ticket.
function ready.offerJob(id, priority, front)
  local ticket = front and -partition.nextSequence() or partition.nextSequence()
  push(priority, struct.pack('<c12d', id, ticket), front)
  return ticket
end

-- Returns how the entries of express lanes with this ticket start.
function ready.expressPrefix(ticket)
  return struct.pack('<Bd', EXPRESS_MARK, ticket)
end

function ready.pushAll(priority, entries)
  db.writeAll('RPUSH', names[priority] or open(priority), entries)
end

-- Gives a lane a place, and returns its ticket.
function ready.offerLane(key, priority, front)
  local ticket = front and -partition.nextSequence() or partition.nextSequence()
  push(priority, struct.pack('<Bdc0', LANE_MARK, ticket, key), front)
  return ticket
end

-- Returns an entry's ticket, its key or false, and the id that it names, if any.
function ready.parse(entry)
  local mark = byte(entry)
  if mark == EXPRESS_MARK then
    local ticket, head = unpackAt('<xdc12', entry)
    return ticket, sub(entry, 22), head
  elseif mark == LANE_MARK then
    return unpackAt('<xd', entry), sub(entry, 10)
  elseif #entry == 12 then
    return 0, false, entry
  end
  local id, ticket = struct.unpack('<c12d', entry)
  return ticket, false, id
end

-- Returns the nth highest priority in use.
function ready.priority(nth)
  local mark = string.byte(partition.lines, nth)
  return mark and mark - 128
end

function ready.pop(priority, count)
  local entries = db.call('LPOP', names[priority] or 'ready:' .. priority, count) or {}
  if #entries < count then
    close(priority)
  end
  return entries
end

-- Returns popped entries, from the one at index from, to where they were.
function ready.putBack(priority, entries, from)
  for i = #entries, from, -1 do
    push(priority, entries[i], true)
  end
end

return ready
