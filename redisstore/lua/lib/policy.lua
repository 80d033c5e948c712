-- The policy of a key: its overrides in "policy", over the queue's fields.
local db = require('db')
local partition = require('partition')

local policy = {}

local function build(overrides)
  local function number(field, default)
    return tonumber(overrides[field]) or partition.number(field, default)
  end
  local rules = {
    concurrency = number('concurrency', 1),
    paused = number('paused', 0) == 1,
    halt = number('halt', 0) == 1,
    maxBacklog = number('max_backlog', 0),
    rateCount = number('rate_count', 0),
    rateWindow = number('rate_window', 0),
    minDelay = number('min_delay', 0),
    maxDelay = number('max_delay', 0),
  }
  rules.paced = rules.rateCount > 0 or rules.minDelay > 0
  return rules
end

local default, anyOverrides, byText

local function load()
  default, anyOverrides, byText = build({}), db.call('EXISTS', 'policy') == 1, {}
end

function policy.prefetch(keys)
  if #keys == 0 then
    return
  end
  if not default then
    load()
  end
  if anyOverrides then
    db.prefetch('policy', keys)
  end
end

function policy.of(key)
  if not default then
    load()
  end
  local text = anyOverrides and db.get('policy', key)
  if not text then
    return default
  end
  byText[text] = byText[text] or build(cjson.decode(text))
  return byText[text]
end

-- The queue-wide rate, in the shape of a key's policy. Its history is kept under the empty key.
function policy.ofQueue()
  return {
    rateCount = partition.number('queue_rate_count', 0),
    rateWindow = partition.number('queue_rate_window', 0),
    minDelay = 0,
    maxDelay = 0,
  }
end

-- Patches a key's overrides, or the queue's fields for the empty key.
function policy.patch(key, patch)
  local fields = key == '' and partition.fields or cjson.decode(db.get('policy', key) or '{}')
  for field, value in pairs(patch) do
    fields[field] = value ~= '' and value or nil
  end
  local text = next(fields) ~= nil and cjson.encode(fields)
  if key == '' then
    db.set('meta', 'fields', text)
  else
    db.set('policy', key, text)
  end
  default = nil
end

return policy
