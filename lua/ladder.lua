-- A login budget's policy, and when its failures bring a lock.
local batch = require('batch')

local ladder = {}

-- 'window account_limit address_limit report_deadline', then 'failures length' for each rung.
-- Times are in ms. An address limit of 0 exempts the address; a length of 0 is a manual lock.
ladder.policy = batch.once_per_text(function(text)
  local numbers = {}
  for number in text:gmatch('%d+') do
    numbers[#numbers + 1] = tonumber(number)
  end
  local rungs = {}
  for i = 5, #numbers, 2 do
    rungs[#rungs + 1] = { failures = numbers[i], length = numbers[i + 1] }
  end
  return {
    window = numbers[1],
    window_text = text:match('%d+'),
    account_limit = numbers[2],
    address_limit = numbers[3],
    report_deadline = numbers[4],
    rungs = rungs,
  }
end)

-- The first count above `remembered` that brings a lock, and that lock's level. The first rung is
-- not among these, since it counts one window only. Past the top, the last step repeats.
function ladder.next_rung(rungs, remembered)
  local top = #rungs
  if top < 2 then
    return math.huge
  end
  for level = 2, top do
    if rungs[level].failures > remembered then
      return rungs[level].failures, level
    end
  end
  local step = rungs[top].failures - rungs[top - 1].failures
  return remembered + step - (remembered - rungs[top].failures) % step, top
end

-- The level of the lock that the newest failure brings, or nil.
function ladder.level_reached(rungs, remembered, in_window)
  local failures, level = ladder.next_rung(rungs, remembered - 1)
  if failures == remembered then
    return level
  end
  return rungs[1] and in_window >= rungs[1].failures and 1 or nil
end

-- How many of the oldest failures can go without moving the next lock. This bounds the set.
function ladder.surplus(rungs, remembered)
  local top = #rungs
  if top < 2 then
    return remembered
  end
  local step = rungs[top].failures - rungs[top - 1].failures
  return remembered >= rungs[top].failures + 2 * step and step or 0
end

return ladder
