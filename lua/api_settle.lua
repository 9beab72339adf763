#!lua flags=allow-oom
-- Records how a call with an unknown API key ended. Only a call's first report changes anything.
local batch = require('batch')
local window = require('window')
local lockout = require('lockout')
local now = batch.now

local SETTLED, TEACHES = 1, 2

local function fail(address_key, lock_key, fingerprint, at, length, limit, ban_ms)
  local failed_at = tonumber(redis.call('ZSCORE', address_key, 'F' .. fingerprint))
  if limit == 0 or (failed_at and failed_at > now - length) then
    return SETTLED
  end
  redis.call('ZADD', address_key, at, 'F' .. fingerprint)
  redis.call('ZREM', address_key, 'P' .. fingerprint, 'U' .. fingerprint)
  redis.call('PEXPIRE', address_key, length)
  if ban_ms == 0 or redis.call('ZCARD', address_key) < limit then
    return SETTLED
  end
  local state = lockout.load(lock_key)
  if lockout.in_force(state.stranger) or #window.select(window.slots(address_key), now - length, 'F') < limit then
    return SETTLED
  end
  state.stranger = lockout.new(1, ban_ms, '')
  lockout.save(lock_key, state)
  return { SETTLED, lockout.describe(state.stranger) }
end

local function may_teach(taught_key, fingerprint, length, most)
  window.prune(taught_key, length)
  if redis.call('ZCARD', taught_key) >= most and not redis.call('ZSCORE', taught_key, fingerprint) then
    return false
  end
  window.take(taught_key, fingerprint, length)
  return true
end

-- KEYS the address window, its lock state, the key's calls, the keys that the address has taught.
-- ARGV the window in ms, the limit (0 exempts the address), the ban in ms or 0, the key's
-- fingerprint, the call's id, the slot's final state ('' frees it), and how many keys the address
-- may teach (0 if this call teaches nothing).
-- Reply: 0 if the call was not pending; 1 if it is settled; 2 if its key may also be remembered;
-- or { 1, the ban that it brought }.
local function settle(address_key, lock_key, calls_key, taught_key, length, limit, ban_ms, fingerprint, id, state, most)
  local at = redis.call('ZSCORE', calls_key, id)
  if not at then
    return nil
  end
  redis.call('ZREM', calls_key, id)
  length, most = tonumber(length), tonumber(most)
  if state == 'F' then
    return fail(address_key, lock_key, fingerprint, at, length, tonumber(limit), tonumber(ban_ms))
  end
  -- While another call with this key is out, a route that accepts anything must not free its slot.
  if state == 'U' or redis.call('EXISTS', calls_key) == 0 then
    window.settle(address_key, 'P' .. fingerprint, state)
  end
  return most > 0 and may_teach(taught_key, fingerprint, length, most) and TEACHES or SETTLED
end

-- KEYS the keys that the address has renewed. ARGV a fingerprint, the window in ms, the most.
-- Reply: 1 if this key may be renewed too.
local function renew(renewed_key, fingerprint, length, most)
  return may_teach(renewed_key, fingerprint, tonumber(length), tonumber(most)) and 1
end

-- KEYS the consumer's window. ARGV the window in ms, the call's id.
local function charge(key, length, id)
  window.prune(key, tonumber(length))
  window.take(key, id, length)
end

-- KEYS the consumer's window. ARGV the call's id.
local function refund(key, id)
  redis.call('ZREM', key, id)
end

return batch.run({
  settle = { 4, 7, settle },
  renew = { 1, 3, renew },
  charge = { 1, 2, charge },
  refund = { 1, 1, refund },
})
