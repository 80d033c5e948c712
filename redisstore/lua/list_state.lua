#!lua flags=no-writes
-- Lists the jobs in one unfinished state. See lib/page.lua for arguments and answer.
require('partition')
local db = require('db')
local page = require('page')
local states = require('states')

local SCAN_STEP, SCAN_STEPS = 25, 40

local function byTime(name)
  local _, time, id = page.position()
  local from = time and page.rank(name, time, id) or 0
  local entries, ids = db.call('ZRANGE', name, from, from + page.limit, 'WITHSCORES'), {}
  for i = 1, #entries, 2 do
    ids[#ids + 1] = entries[i]
  end
  local taken = page.fill(ids)
  if taken == #ids and #ids <= page.limit then
    return page.answer()
  end
  local following = math.min(taken + 1, #ids)
  return page.answer(page.cursor(0, tonumber(entries[2 * following]), ids[following]))
end

-- A step of a scan cannot be taken twice alike, so the cursor carries the ids that did not fit.
local function byScan(name)
  local phase, cursor, _, rest = page.position()
  local ended, ids = phase == 1, {}
  for at = 1, #(rest or ''), 12 do
    ids[#ids + 1] = string.sub(rest, at, at + 11)
  end
  for _ = 1, SCAN_STEPS do
    local taken = page.fill(ids)
    ids = { unpack(ids, taken + 1) }
    if page.isFull() or ended then
      break
    end
    local step = db.call('HSCAN', name, cursor or 0, 'COUNT', SCAN_STEP)
    cursor, ended = tonumber(step[1]), step[1] == '0'
    for i = 1, #step[2], 2 do
      ids[#ids + 1] = step[2][i]
    end
  end
  if ended and #ids == 0 then
    return page.answer()
  end
  return page.answer(page.cursor(ended and 1 or 0, cursor) .. table.concat(ids))
end

if page.status == states.SCHEDULED then
  return byTime('due')
elseif page.status == states.RETRYING then
  return byTime('retry')
end
return byScan(page.status == states.RUNNING and 'lease' or 'job')
