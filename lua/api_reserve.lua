#!lua
-- Admits calls to an API: unknown keys against their address's failure budget, and known
-- consumers against their own limit.
--
-- The address window has one slot for each distinct key. The key's calls from that address share
-- the slot, and are listed in a set of their own so that the last one to settle can free it.
local batch = require('batch')
local window = require('window')
local lockout = require('lockout')
local now = batch.now

local MOST_CALLS_TRACKED = 1024
local REPEAT_EVERY_MS = 5000

-- Allows one use of `key` every `interval` ms. Returns the wait, or nil if this is that use.
local function pace(key, interval)
  local wait = (tonumber(redis.call('HGET', key, 'at')) or -interval) + interval - now
  if wait > 0 then
    return wait
  end
  redis.call('HSET', key, 'at', batch.now_text)
  redis.call('PEXPIRE', key, interval)
end

-- The state and the time of the key's slot in the window.
local function slot_of(address_key, fingerprint, length)
  for _, state in ipairs({ 'F', 'P', 'U' }) do
    local at = tonumber(redis.call('ZSCORE', address_key, state .. fingerprint))
    if at and at > now - length then
      return state, at
    elseif at then
      redis.call('ZREM', address_key, state .. fingerprint)
    end
  end
end

-- A key that has failed is no new guess, so it is slowed down alone and never takes the slow lane.
local function repeat_refusal(repeat_key, full, slow_ms, failure_ends_in)
  if full and full[1] == window.FULL and slow_ms == 0 then
    return full
  end
  local wait = pace(repeat_key, REPEAT_EVERY_MS)
  return wait and { window.REPEATED, math.min(wait, failure_ends_in), 0, 0 }
end

local function new_key_refusal(slow_key, full, slow_ms)
  if not full or full[1] == window.BUSY or slow_ms == 0 then
    return full
  end
  local wait = pace(slow_key, slow_ms)
  return wait and { window.FULL, math.min(wait, full[2]), 0, full[4] }
end

-- KEYS the address window, its lock state and its slow lane; the key's calls and its repeats.
-- ARGV the window in ms, the limit (0 exempts the address), the slow lane's interval or 0, the
-- key's fingerprint, the call's id, and '1' if it may join a first call that is still in flight.
-- Reply: { refusal }, or { 0, slots left, ms until one more } if admitted.
local function reserve(address_key, lock_key, slow_key, calls_key, repeat_key, length, limit, slow_ms, fingerprint, id,
                       joins)
  length, limit, slow_ms = tonumber(length), tonumber(limit), tonumber(slow_ms)
  local refusal = lockout.refusal(lockout.load(lock_key), 'stranger')
  local state, at = slot_of(address_key, fingerprint, length)
  if not refusal and limit > 0 and not redis.call('ZSCORE', calls_key, id) then
    if state == 'F' then
      local full = window.stored_refusal(address_key, limit, length)
      refusal = repeat_refusal(repeat_key, full, slow_ms, at + length - now)
    elseif not state then
      refusal = new_key_refusal(slow_key, window.stored_refusal(address_key, limit, length), slow_ms)
    elseif state == 'P' and joins ~= '1' and window.in_flight(at) then
      refusal = { window.BUSY, 0, 0, 0 }
    end
  end
  if refusal then
    return { refusal }
  end

  if not state and limit > 0 then
    window.take(address_key, 'P' .. fingerprint, length)
  end
  window.prune(calls_key, length)
  if redis.call('ZCARD', calls_key) < MOST_CALLS_TRACKED then
    window.take(calls_key, id, length)
  elseif state == 'P' then
    -- This call's failure would go unseen, so nothing may free the slot.
    window.restate(address_key, 'P' .. fingerprint, 'U', at)
  end
  window.prune(address_key, length)
  return { 0, window.allowance(address_key, limit, length) }
end

-- KEYS the consumer's window. ARGV the window in ms, the limit, the call's id.
-- Reply: as for `reserve`. The set is never read whole, so a large limit costs no more.
local function consume(key, length, limit, id)
  length, limit = tonumber(length), tonumber(limit)
  window.prune(key, length)
  local left, wait = window.allowance(key, limit, length)
  if left == 0 and not redis.call('ZSCORE', key, id) then
    return { { window.FULL, wait, 0, 0 } }
  end
  window.take(key, id, length)
  return { 0, math.max(left - 1, 0), wait > 0 and wait or length }
end

return batch.run({ reserve = { 5, 6, reserve }, consume = { 1, 3, consume } })
