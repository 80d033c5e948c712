-- The lines that claims take from: a list "ready:PRIORITY" for each priority.
--
-- A line is never searched. Each entry has a ticket, and is stale unless its
-- job or lane still holds that ticket. Tickets never fall from front to back: those
-- pushed at the front are negative.
--
-- An entry names a job, a ticket and, for a lane, its key. Only express.lua
-- names a lane's job; other entries of lanes have zeros. A new keyless job's
-- entry is its id alone, and its ticket is 0.
local db = require('db')
local partition = require('partition')

local ENTRY, NONE = require('layout').ENTRY, '\0\0\0\0\0\0\0\0\0\0\0\0'

local ready = { NONE = NONE }

local names = {} -- of the lines that this call knows to be in use

-- Notes that a line is in use, and returns its name.
local function open(priority)
  local lines, mark = partition.lines, priority + 128
  local at = 1
  while at <= #lines and string.byte(lines, at) > mark do
    at = at + 1
  end
  if string.byte(lines, at) ~= mark then
    partition.lines = string.sub(lines, 1, at - 1) .. string.char(mark) .. string.sub(lines, at)
  end
  names[priority] = string.format('ready:%d', priority)
  partition.stirred = true
  return names[priority]
end
ready.open = open

local function close(priority)
  local lines = partition.lines
  local at = string.find(lines, string.char(priority + 128), 1, true)
  partition.lines = string.sub(lines, 1, at - 1) .. string.sub(lines, at + 1)
  names[priority] = nil
end

local function push(priority, entry, front)
  db.write(front and 'LPUSH' or 'RPUSH', names[priority] or open(priority), entry)
end
ready.push = push

function ready.pushAll(priority, entries)
  if #entries > 0 then
    db.writeAll('RPUSH', names[priority] or open(priority), entries)
  end
end

-- Gives a place to a keyless job, or with NONE and a key to a lane. Returns its ticket.
function ready.offer(id, key, priority, front)
  local ticket = front and -partition.nextSequence() or partition.nextSequence()
  push(priority, struct.pack(ENTRY, id, 0, 0, NONE, ticket, 0) .. key, front)
  return ticket
end

-- Returns an entry's ticket, its key or false, and its id.
function ready.parse(entry)
  if #entry == 12 then
    return 0, false, entry
  end
  local id, _, _, _, ticket, _, keyAt = struct.unpack(ENTRY, entry)
  return ticket, #entry >= keyAt and string.sub(entry, keyAt), id
end

-- Returns the nth highest priority in use.
function ready.priority(nth)
  local mark = string.byte(partition.lines, nth)
  return mark and mark - 128
end

function ready.pop(priority, count)
  local name = names[priority] or string.format('ready:%d', priority)
  local entries = db.call('LPOP', name, string.format('%d', count)) or {}
  -- A worker with one slot would never find the line short.
  if #entries < count or count == 1 and db.call('EXISTS', name) == 0 then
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
