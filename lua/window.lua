-- An exact sliding window: a sorted set of slots, scored by when they were reserved.
--
-- A member is a state letter and then the attempt's id:
--   P  pending, not reported yet
--   F  a failure
--   U  settled without a verdict: it holds its slot but never climbs the ladder
--
-- A refusal is { reason, ms to wait, lock level, firm }. The wait is -1 for a lock with no end.
-- `firm` is 1 when only time or an unlock can end the refusal, so that a replica may cache it.
local batch = require('batch')
local now = batch.now

local window = { BUSY = 1, FULL = 2, LOCKED = 3, OPERATOR = 4, REPEATED = 5 }

local IN_FLIGHT_MS = 10000
local MOST_SLOTS_READ = 256

-- Every slot from the rank `from` on, oldest first.
function window.slots(key, from)
  local flat, slots = redis.call('ZRANGE', key, from or '0', '-1', 'WITHSCORES'), {}
  for i = 1, #flat, 2 do
    slots[#slots + 1] = { member = flat[i], state = flat[i]:sub(1, 1), at = tonumber(flat[i + 1]) }
  end
  return slots
end

-- The slots reserved after `since` whose state is one of the letters in `states`.
function window.select(slots, since, states)
  local selected = {}
  for _, slot in ipairs(slots) do
    if slot.at > since and states:find(slot.state, 1, true) then
      selected[#selected + 1] = slot
    end
  end
  return selected
end

function window.in_flight(reserved_at)
  return now - reserved_at < IN_FLIGHT_MS
end

-- Why one more cannot join `slots`, which are all inside the window; nil if it can.
function window.refusal(slots, limit, length)
  if #slots < limit then
    return nil
  end
  if #slots - #window.select(slots, now - IN_FLIGHT_MS, 'P') < limit then
    return { window.BUSY, 0, 0, 0 }
  end
  local wait = slots[#slots - limit + 1].at + length - now
  return { window.FULL, wait, 0, #window.select(slots, 0, 'F') == #slots and 1 or 0 }
end

function window.prune(key, length)
  return redis.call('ZREMRANGEBYSCORE', key, '-inf', now - length)
end

-- How many slots a pruned set has left, and the ms until that number next rises (0 if it is empty).
function window.allowance(key, limit, length)
  local size = redis.call('ZCARD', key)
  local rank = math.max(size - limit, 0)
  local at = tonumber(redis.call('ZRANGE', key, rank, rank, 'WITHSCORES')[2])
  return math.max(limit - size, 0), at and at + length - now or 0
end

-- `refusal` for a stored set that holds nothing but the window. It is read only when it is full.
function window.stored_refusal(key, limit, length)
  local size = redis.call('ZCARD', key)
  if size >= limit then
    size = size - window.prune(key, length)
  end
  if size < limit then
    return nil
  elseif size <= MOST_SLOTS_READ then
    return window.refusal(window.slots(key), limit, length)
  end
  -- A large limit must not make each refusal slow. Part of a set cannot show that one is firm.
  if size - #window.select(window.slots(key, -MOST_SLOTS_READ), now - IN_FLIGHT_MS, 'P') < limit then
    return { window.BUSY, 0, 0, 0 }
  end
  return { window.FULL, select(2, window.allowance(key, limit, length)), 0, 0 }
end

-- Of two refusals, either of which may be nil, the one that lasts longer.
function window.longer(first, second)
  if not (first and second) then
    return first or second
  end
  if first[2] < 0 or (second[2] >= 0 and first[2] >= second[2]) then
    return first
  end
  return second
end

function window.take(key, member, keep_ms)
  redis.call('ZADD', key, 'NX', batch.now_text, member)
  redis.call('PEXPIRE', key, keep_ms)
end

-- The new member goes in first: emptying the set would delete it, and its expiry with it.
function window.restate(key, member, state, at)
  redis.call('ZADD', key, at, state .. member:sub(2))
  redis.call('ZREM', key, member)
end

-- Gives a pending slot its final state, or frees it if `state` is ''. False if it was not pending.
function window.settle(key, member, state)
  if state == '' then
    return redis.call('ZREM', key, member) == 1
  end
  local at = redis.call('ZSCORE', key, member)
  if at then
    window.restate(key, member, state, at)
  end
  return at and true
end

return window
