-- Catching up: a bounded batch of each thing that time has brought. Scripts
-- load this only once partition.wake has passed.
local claims = require('claims')
local db = require('db')
local endings = require('endings')
local jobs = require('jobs')
local lanes = require('lanes')
local leases = require('leases')
local partition = require('partition')
local states = require('states')
local waiting = require('waiting')

local overdue = {}

local BATCH = 250

local function newestFirst(a, b)
  return struct.unpack('>I7', a) > struct.unpack('>I7', b)
end

-- Takes one step over the leases. Returns the lapsed ones by id, damaged ones as false, and their ids.
local function findLapsed()
  if partition.leaseCursor == 0 then
    partition.lapseSeen = math.huge
  end
  local step = db.call('HSCAN', 'lease', partition.leaseCursor, 'COUNT', BATCH)
  local lapsed, ids, entries = {}, {}, step[2]
  for i = 1, #entries, 2 do
    local id, lease = entries[i], leases.decode(entries[i + 1])
    if lease and lease.deadline > db.now then
      partition.lapseSeen = math.min(partition.lapseSeen, lease.deadline)
    elseif lapsed[id] == nil then
      lapsed[id], ids[#ids + 1] = lease or false, id
    end
  end
  partition.leaseCursor = tonumber(step[1])
  if partition.leaseCursor == 0 then
    partition.lapse = partition.lapseSeen
  end
  table.sort(ids, newestFirst)
  return lapsed, ids
end

local function reap()
  local lapsed, ids = findLapsed()
  local byId = jobs.load(ids)
  for _, id in ipairs(ids) do
    local job, lease = byId[id], lapsed[id]
    if job and job.state.status == states.WAITING then
      endings.loseLease(job)
    else
      leases.drop(id)
    end
    if job and lease then
      partition.lapsed = partition.lapsed + 1
    else
      partition.countRepair()
    end
    if not job then -- its lane, if it had one, is mended when upkeep passes
      jobs.erase(id)
    end
  end
end

-- Removes and returns the members of a timer set whose time has come.
local function takeDue(name)
  local members = db.call('ZRANGEBYSCORE', name, '-inf', db.now, 'LIMIT', 0, BATCH)
  if #members > 0 then
    db.call('ZREMRANGEBYRANK', name, 0, #members - 1)
  end
  return members
end

-- Acts on each job whose timer has run out, and says whether more may be left.
local function fire(name, act)
  local ids = takeDue(name)
  local byId = jobs.load(ids)
  claims.prefetch(name == 'expires' and byId or {})
  for _, id in ipairs(ids) do
    if byId[id] then
      act(byId[id])
    else
      jobs.erase(id)
      partition.countRepair()
    end
  end
  return #ids == BATCH
end

local function expire(job)
  endings.cancel(job, 'expired')
end

local function promote(job)
  waiting.unschedule(job)
  waiting.append(job)
  jobs.save(job)
end

local function endBackoff(job)
  waiting.resume(job)
  jobs.save(job)
end

local function lookAt(keys)
  lanes.prefetch(keys)
  for _, key in ipairs(keys) do
    lanes.look(lanes.of(key))
  end
end

-- Takes one step of the pass over all lanes that follows a change to the queue's fields.
function overdue.reviewLanes()
  local step = db.call('HSCAN', 'lane', partition.laneCursor, 'COUNT', BATCH)
  local keys = {}
  for i = 1, #step[2], 2 do
    keys[#keys + 1] = step[2][i]
  end
  table.sort(keys)
  lookAt(keys)
  partition.laneCursor = step[1] == '0' and -1 or tonumber(step[1])
  if partition.laneCursor >= 0 then
    partition.wakeAt(db.now)
  end
end

local function nextWake()
  local wake = partition.laneCursor >= 0 and db.now or partition.lapse
  for _, name in ipairs({ 'expires', 'due', 'retry', 'paced' }) do
    local time = tonumber(db.call('ZRANGE', name, 0, 0, 'WITHSCORES')[2])
    if time and time < waiting.HELD then
      wake = math.min(wake, time)
    end
  end
  return wake
end

function overdue.catchUp()
  if partition.lapse <= db.now then
    reap()
  end
  fire('expires', expire)
  partition.behind = fire('due', promote) and db.call('ZCOUNT', 'due', '-inf', db.now) > 0
  fire('retry', endBackoff)
  lookAt(takeDue('paced'))
  if partition.laneCursor >= 0 then
    overdue.reviewLanes()
  end
  local wake = nextWake()
  -- Whoever was told the old time has been woken by it, or must be told the new one.
  partition.sooner = partition.sooner or wake < partition.wake
  partition.wake = wake
end

return overdue
