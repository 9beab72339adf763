-- Runs many operations in one script call, all at one instant of the store's clock.
--
-- KEYS: every operation's keys, in order.
-- ARGV: the time in ms, or '' for the store's own; then each operation's name and arguments.
-- Reply: the time, then one result for each operation.
local batch = {}

if ARGV[1] == '' then
  local time = redis.call('TIME')
  batch.now = time[1] * 1000 + math.floor(time[2] / 1000)
else
  batch.now = tonumber(ARGV[1])
end
-- Redis formats a number anew for every command, which costs as much as the command.
batch.now_text = tostring(batch.now)

-- Wraps a parser so that it reads each distinct text once in a batch.
function batch.once_per_text(parse)
  local parsed = {}
  return function(text)
    parsed[text] = parsed[text] or parse(text)
    return parsed[text]
  end
end

-- `operations` maps a name to { number of keys, number of arguments, function }.
-- The function gets the keys and then the arguments. A result of nil is sent as 0.
function batch.run(operations)
  local keys, arguments = KEYS, ARGV
  local results, parameters = { batch.now }, {}
  local key_at, argument_at = 0, 2
  while arguments[argument_at] do
    local operation = operations[arguments[argument_at]]
    local key_count, argument_count = operation[1], operation[2]
    for i = 1, key_count do
      parameters[i] = keys[key_at + i]
    end
    for i = 1, argument_count do
      parameters[key_count + i] = arguments[argument_at + i]
    end
    results[#results + 1] = operation[3](unpack(parameters, 1, key_count + argument_count)) or 0
    key_at, argument_at = key_at + key_count, argument_at + argument_count + 1
  end
  return results
end

return batch
