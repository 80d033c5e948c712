-- The first half of an exchange: ending the attempts that a worker reports.
-- Plain jobs that complete take a short way to what endings.settle would do.
--
-- Outcomes come in runs that share a fence. A run is of bare completions, or
-- else is one outcome with its verdict and details.
local db = require('db')
local layout = require('layout')
local leases = require('leases')
local partition = require('partition')
local retention = require('retention')

local RUN = layout.RUN
local DETAILS = '<dI4c0I4c0Hc0I4c0'
local COMPLETE, DONE = 1, 5
local NOT_PLAIN, PLAIN_KEYED = layout.NOT_PLAIN, layout.PLAIN_KEYED
local BARE = { verdict = COMPLETE, delay = 0, result = '', progress = '', code = '', message = '' }

local function readDetails(verdict, runs, at)
  local details = { verdict = verdict }
  details.delay, details.result, details.progress, details.code, details.message, at = struct.unpack(DETAILS, runs, at)
  return details, at
end

-- Returns, by position, the lease of each plain completion, and the details of the
-- outcomes whose leases hold and that are not bare and plain. Then the ids of those that are not plain.
local function sort(ids, keys, runs)
  local plain, detailsAt, otherIds = db.fetch('lease', ids), {}, {}
  local at, last = 1, 0
  while at <= #runs do
    local count, fence, verdict, details, record, lease
    count, fence, verdict, at = struct.unpack(RUN, runs, at)
    if verdict ~= 0 then
      details, at = readDetails(verdict, runs, at)
    end
    local mayBePlain, kind = not details or verdict == COMPLETE and details.progress == '', nil
    for i = last + 1, last + count do
      if plain[i] ~= record then
        record, lease = plain[i], leases.decode(plain[i])
        kind = leases.isHeld(lease, fence) and (mayBePlain and lease.kind or NOT_PLAIN)
      end
      if not kind then
        plain[i] = false
      elseif kind == NOT_PLAIN or (kind == PLAIN_KEYED) ~= ((keys[i] or '') ~= '') then
        plain[i], detailsAt[i], otherIds[#otherIds + 1] = false, details or BARE, ids[i]
      else
        plain[i] = lease
      end
    end
    last = last + count
    detailsAt[last] = plain[last] and details or detailsAt[last]
  end
  return plain, detailsAt, otherIds
end

-- Keeps the plain jobs that have completed.
local function retain(ids, keys, plain, detailsAt)
  local doneAt, stateWrites, doneWrites, n = string.format('%d', db.now), {}, {}, 0
  local indexesAll, lease, state, noted = partition.fields.key_history == '1', nil, nil, false
  for i = 1, #ids do
    if plain[i] then
      local id = ids[i]
      if plain[i] ~= lease then
        lease = plain[i]
        state = require('states').doneAtOnce(lease.fence, lease.startedAt, lease.worker, db.now)
      end
      n = n + 2
      stateWrites[n - 1], stateWrites[n], doneWrites[n - 1], doneWrites[n] = id, state, doneAt, id
      if detailsAt[i] then
        db.write('HSET', 'result', id, detailsAt[i].result)
      end
      -- Without the index, one call notes for them all that it is not whole.
      if (indexesAll or not noted) and lease.kind == PLAIN_KEYED then
        noted = true
        retention.index(keys[i], id, false)
      end
    end
  end
  db.writeAll('HSET', 'state', stateWrites)
  db.writeAll('ZADD', 'done', doneWrites)
end

local function pastPlain(i, plain)
  while plain[i] do
    i = i + 1
  end
  return i
end

-- keys is empty if the worker gave none. Returns a byte for each outcome: the
-- state that its job took, or 0 if the lease was lost.
return function(ids, keys, runs)
  local plain, detailsAt, otherIds = sort(ids, keys, runs)
  local byId = {}
  if #otherIds > 0 then
    byId = require('jobs').load(otherIds)
    require('claims').prefetch(byId)
  end
  local express, links, empties = #keys > 0 and #otherIds < #ids and require('express'), {}, {}
  if express and partition.laneCursor < 0 then -- or a change to the queue's fields has yet to reach every lane
    links, empties = express.read(plain, ids, keys)
  end

  local settled, from = {}, 1
  while from <= #ids do
    local i = express and express.advance(from, plain, ids, keys, links, empties) or pastPlain(from, plain)
    settled[#settled + 1] = string.rep('\5', i - from)
    if ids[i] then
      local job = plain[i] and require('jobs').get(ids[i]) or detailsAt[i] and byId[ids[i]]
      settled[#settled + 1] = string.char(job and require('endings').settle(job, detailsAt[i] or BARE) or 0)
      plain[i] = false
    end
    from = i + 1
  end
  if express then
    express.save()
  end

  local doneIds = ids
  if #settled > 1 then
    doneIds = {}
    for i = 1, #ids do
      doneIds[#doneIds + 1] = plain[i] and ids[i] or nil
    end
  end
  leases.dropAll(doneIds)
  partition.done, partition.finished = partition.done + #doneIds, partition.finished or #doneIds > 0
  if retention.keeps(DONE) then
    retain(ids, keys, plain, detailsAt)
  else
    db.writeAll('HDEL', 'job', doneIds)
  end
  return table.concat(settled)
end
