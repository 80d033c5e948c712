-- The lane of a key, kept in the hash "lane".
--
-- Jobs that have started hold slots, spelled out in the lane's own record.
-- Those behind them form a chain from head to tail through the hash "link",
-- in which every job but the tail has its neighbours. See internal/store for
-- the rules on candidates and turns.
local db = require('db')
local partition = require('partition')
local policy = require('policy')
local ready = require('ready')

local NONE = '\0\0\0\0\0\0\0\0\0\0\0\0'
local LANE = '<dbdI4I4Hc12bc12c12c12Hc0'
local LINK = '<c12c12b' -- previous id, next id, the next one's priority
local SLOT, SLOT_SIZE = '<c12Bb', 14 -- id, state, priority
local WAITING, RUNNING = 2, 3
local EMPTY = struct.pack(LANE, 0, 0, 0, 0, 0, 0, NONE, 0, NONE, NONE, NONE, 0, '')

local lanes = { NONE = NONE, LINK = LINK, SLOT = SLOT, SLOT_SIZE = SLOT_SIZE }

local byKey, changed = {}, {}

local function decode(key, record)
  local ticket, line, since, queued, scheduled, running, head, headPriority, tail, beforeTail, haltedBy, slots =
    struct.unpack(LANE, record or EMPTY)
  local lane = {
    key = key,
    ticket = ticket, -- of its place in line; 0 without one
    line = line,
    since = since,
    queued = queued, -- jobs in the chain
    scheduled = scheduled,
    running = running,
    head = head,
    headPriority = headPriority,
    tail = tail,
    beforeTail = beforeTail,
    haltedBy = haltedBy,
    slots = slots,
    changed = false,
  }
  byKey[key] = lane
  return lane
end

function lanes.prefetch(keys)
  if #keys == 0 then
    return
  end
  local records = db.fetch('lane', keys)
  for i = 1, #keys do
    if not byKey[keys[i]] then
      decode(keys[i], records[i])
    end
  end
  policy.prefetch(keys)
end

function lanes.of(key)
  return byKey[key] or decode(key, db.call('HGET', 'lane', key))
end

function lanes.unfinished(lane)
  return #lane.slots / SLOT_SIZE + lane.queued + lane.scheduled
end

-- Returns the id and priority of the job that the lane would start next, and
-- where its slot is if it has one.
local function candidate(lane, rules)
  if rules.paused or lane.haltedBy ~= NONE or lane.running >= rules.concurrency then
    return nil
  end
  local slots = lane.slots
  local started = #slots / SLOT_SIZE
  if started > lane.running then
    for at = 1, #slots, SLOT_SIZE do
      if string.byte(slots, at + 12) == WAITING then
        local id, _, priority = struct.unpack(SLOT, slots, at)
        return id, priority, at
      end
    end
  end
  if lane.queued > 0 and started < rules.concurrency then
    return lane.head, lane.headPriority
  end
end
lanes.candidate = candidate

-- Follows every change to a lane: gives it a place in line, or takes that away.
local function look(lane, front)
  if not lane.changed then
    lane.changed = true
    changed[#changed + 1] = lane
  end
  local rules = policy.of(lane.key)
  local id, priority = candidate(lane, rules)
  local blockedUntil = id and rules.paced and require('pace').blockedUntil(lane.key, rules)
  if blockedUntil then
    db.write('ZADD', 'paced', blockedUntil, lane.key)
    partition.wakeAt(blockedUntil)
  end
  if not id or blockedUntil then
    lane.ticket = 0
  elseif lane.ticket == 0 or lane.line ~= priority then
    lane.ticket, lane.line = ready.offerLane(lane.key, priority, front), priority
  end
end
lanes.look = look

function lanes.append(lane, id, priority)
  if lane.queued > 0 then
    db.set('link', lane.tail, struct.pack(LINK, lane.beforeTail, id, priority))
  else
    lane.head, lane.headPriority = id, priority
    lane.since = lane.slots == '' and db.now or lane.since
  end
  lane.beforeTail, lane.tail, lane.queued = lane.tail, id, lane.queued + 1
  look(lane)
end

-- Takes the head out of the chain. The new head's link to it is never read.
local function shift(lane)
  if lane.head == lane.tail then
    lane.queued, lane.head, lane.tail, lane.beforeTail = 0, NONE, NONE, NONE
    return
  end
  local link = db.get('link', lane.head)
  if link then
    db.set('link', lane.head, false)
    lane.head, lane.headPriority = struct.unpack('<c12b', link, 13)
    lane.queued = lane.queued - 1
  else -- the chain is broken; a check finds the jobs that were cut off
    lane.head, lane.queued = lane.tail, 1
    partition.countRepair()
  end
end
lanes.shift = shift

-- Returns where a job's slot is, if it has one.
local function slotOf(lane, id)
  return (string.find(lane.slots, id, 1, true))
end
lanes.slotOf = slotOf

-- Rewrites the slot at a position; an empty string frees it.
local function setSlot(lane, at, slot)
  local slots = lane.slots
  if string.byte(slots, at + 12) == RUNNING then
    lane.running = lane.running - 1
  end
  lane.slots = #slots == SLOT_SIZE and slot or string.sub(slots, 1, at - 1) .. slot .. string.sub(slots, at + SLOT_SIZE)
end
lanes.setSlot = setSlot

-- Starts the lane's candidate.
function lanes.start(lane, id, slotAt)
  local slot = id .. '\3\0' -- running, which needs no priority
  if slotAt then
    setSlot(lane, slotAt, slot)
  else
    shift(lane)
    lane.slots = lane.slots == '' and slot or lane.slots .. slot
  end
  lane.running, lane.ticket = lane.running + 1, 0
  local rules = policy.of(lane.key)
  if rules.paced then
    require('pace').start(lane.key, rules, 1)
  end
  look(lane)
end

-- Notes the end of an attempt, for the gap that follows it.
function lanes.rest(lane)
  local rules = policy.of(lane.key)
  if rules.paced and rules.concurrency == 1 then
    require('pace').restartGap(lane.key, rules)
  end
end

-- Frees the slot of a job that will not run again.
function lanes.release(lane, id)
  local at = slotOf(lane, id)
  if at then
    setSlot(lane, at, '')
    lane.since = db.now
  end
  look(lane)
end

-- Writes the lanes that have changed, and then all else.
function lanes.commit()
  local empty = {}
  for i = 1, #changed do
    local lane = changed[i]
    if lane.queued == 0 and lane.slots == '' and lane.scheduled == 0 and lane.haltedBy == NONE then
      empty[#empty + 1] = lane.key
    else
      db.write('HSET', 'lane', lane.key, struct.pack(LANE, lane.ticket, lane.line, lane.since, lane.queued,
        lane.scheduled, lane.running, lane.head, lane.headPriority, lane.tail, lane.beforeTail, lane.haltedBy,
        #lane.slots, lane.slots))
    end
  end
  for i = 1, #empty do
    db.write('HDEL', 'lane', empty[i])
  end
  partition.commit()
end

return lanes
