#!lua flags=allow-oom
-- Patches the fields of keys, or of the queue for the empty key.
--
-- ARGV[4] the patch, as a JSON object of strings; [5...] the keys.
local db = require('db')
local lanes = require('lanes')
local partition = require('partition')
local policy = require('policy')
local replay = require('replay')

if replay.recall() then
  return ''
end
if partition.wake <= db.now then
  require('overdue').catchUp()
end

local patch = cjson.decode(ARGV[4])
local resumes = patch.paused and patch.paused ~= '1'
for i = 5, #ARGV do
  local key = ARGV[i]
  policy.patch(key, patch)
  if key == '' then
    partition.laneCursor, partition.stirred = 0, true
    require('overdue').reviewLanes()
  else
    local lane = lanes.of(key)
    if resumes and lane.haltedBy ~= lanes.NONE then
      require('endings').resume(lane)
    end
    lanes.look(lane)
  end
end

partition.commit()
return replay.remember('')
