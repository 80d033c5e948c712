-- The first half of an exchange: ending the attempts that a worker reports.
-- Plain jobs that complete take a short way to what endings.settle would do.
local db = require('db')
local leases = require('leases')
local partition = require('partition')
local retention = require('retention')

local OUTCOME = require('layout').OUTCOME
local DETAILS = '<dI4c0I4c0Hc0I4c0'
local COMPLETE, DONE = 1, 5
local NOT_PLAIN, PLAIN_KEYLESS, PLAIN_KEYED = leases.NOT_PLAIN, leases.PLAIN_KEYLESS, leases.PLAIN_KEYED
local BARE = { verdict = COMPLETE, delay = 0, result = '', progress = '', code = '', message = '' }

local function readDetails(verdict, outcomes, at)
  local details = { verdict = verdict }
  details.delay, details.result, details.progress, details.code, details.message, at =
    struct.unpack(DETAILS, outcomes, at)
  return details, at
end

-- Returns, by position, the lease of each plain completion, each job's key, and
-- the details of the other outcomes whose leases hold; then the ids of those others.
local function sort(ids, outcomes)
  local records, unpackAt, now = db.fetch('lease', ids), struct.unpack, db.now
  local plain, keys, detailsAt, otherIds = {}, {}, {}, {}
  local at, record, lease, heldFence = 1, nil, nil, nil
  for i = 1, #ids do
    local fence, verdict, details
    fence, keys[i], verdict, at = unpackAt(OUTCOME, outcomes, at)
    if verdict ~= 0 then
      details, at = readDetails(verdict, outcomes, at)
    end
    if records[i] ~= record then
      record, lease = records[i], leases.decode(records[i])
      heldFence = lease and lease.deadline > now and lease.fence
    end
    if fence ~= heldFence then
      plain[i] = false
    elseif lease.kind ~= NOT_PLAIN and (not details or verdict == COMPLETE and details.progress == '') then
      plain[i], detailsAt[i] = lease, details
    else
      plain[i], detailsAt[i], otherIds[#otherIds + 1] = false, details or BARE, ids[i]
    end
  end
  return plain, keys, detailsAt, otherIds
end

-- Keeps the plain jobs that have completed, which are at the given positions.
local function retain(positions, ids, plain, keys, detailsAt)
  local doneAt, stateWrites, doneWrites = string.format('%d', db.now), {}, {}
  local indexesAll, lease, state, noted = partition.fields.key_history == '1', nil, nil, false
  for n, i in ipairs(positions) do
    local id = ids[i]
    if plain[i] ~= lease then
      lease = plain[i]
      state = require('states').doneAtOnce(lease.fence, lease.startedAt, lease.worker, db.now)
    end
    stateWrites[2 * n - 1], stateWrites[2 * n] = id, state
    doneWrites[2 * n - 1], doneWrites[2 * n] = doneAt, id
    if detailsAt[i] then
      db.write('HSET', 'result', id, detailsAt[i].result)
    end
    -- Without the index, one call notes for them all that it is not whole.
    if lease.kind == PLAIN_KEYED and (indexesAll or not noted) then
      noted = true
      retention.index(keys[i], id, false)
    end
  end
  db.writeAll('HSET', 'state', stateWrites)
  db.writeAll('ZADD', 'done', doneWrites)
end

-- Returns a byte for each outcome: the state that its job took, or 0 if the lease was lost.
return function(ids, outcomes)
  local plain, keys, detailsAt, otherIds = sort(ids, outcomes)
  local byId = {}
  if #otherIds > 0 then
    byId = require('jobs').load(otherIds)
    require('claims').prefetch(byId)
  end

  local settled, doneIds, positions, done = {}, {}, {}, 0
  local express, laneRecords, links
  for i = 1, #ids do
    local id, lease = ids[i], plain[i]
    if lease and lease.kind == PLAIN_KEYED and not express then
      -- Until a change to the queue's fields has reached every lane, none counts as express.
      express, links = require('express'), db.fetch('link', ids)
      laneRecords = partition.laneCursor < 0 and db.fetch('lane', keys) or {}
    end
    if lease and (lease.kind == PLAIN_KEYLESS or express.advance(keys[i], id, laneRecords[i], links[i])) then
      done = done + 1
      settled[i], doneIds[done], positions[done] = DONE, id, i
    else
      if express then
        express.endRun()
      end
      local job = lease and require('jobs').get(id) or detailsAt[i] and byId[id]
      settled[i] = job and require('endings').settle(job, detailsAt[i] or BARE) or 0
    end
  end

  if express then
    express.save()
  end
  leases.dropAll(doneIds)
  partition.done, partition.finished = partition.done + done, partition.finished or done > 0
  if retention.keeps(DONE) then
    retain(positions, ids, plain, keys, detailsAt)
  else
    db.writeAll('HDEL', 'job', doneIds)
  end
  return string.char(unpack(settled))
end
