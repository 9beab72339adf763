#!lua flags=allow-oom
-- What operators and owners read and change. A subject is an account or an address.
local batch = require('batch')
local window = require('window')
local lockout = require('lockout')
local ladder = require('ladder')
local account = require('account')
local now = batch.now

-- KEYS the lock state.
-- Reply: { sealed name, when devices were revoked or 0, then each holder's lock in force or 0 }.
local function locks(lock_key)
  local state = lockout.load(lock_key)
  local reply = { state.name or '', state.revoked and state.revoked.since or 0 }
  for _, holder in ipairs(lockout.HOLDERS) do
    reply[#reply + 1] = lockout.in_force(state[holder]) and lockout.describe(state[holder]) or 0
  end
  return reply
end

-- KEYS a lane's set or an address window, the lock state. ARGV the policy, the lane's name.
-- Reply: { pending, failed and unknown slots in the window, remembered failures, refusal or 0 }.
local function counts(key, lock_key, policy, lane_name)
  local lane = account.load(key, lane_name, lockout.load(lock_key), ladder.policy(policy))
  local function count(state)
    return #window.select(lane.slots, lane.window_start, state)
  end
  return { count('P'), count('F'), count('U'), #account.failures(lane), account.refusal(lane) or 0 }
end

-- KEYS a lane's set. ARGV an attempt. Reply: 1 if it still has no report.
local function is_pending(key, attempt)
  return redis.call('ZSCORE', key, 'P' .. attempt) and 1
end

-- KEYS the lock state. ARGV the length in ms (0 for manual), the sealed name. Reply: the lock.
local function lock(lock_key, length, sealed_name)
  local state = lockout.load(lock_key)
  state.operator, state.name = lockout.new(0, tonumber(length), ''), sealed_name
  lockout.save(lock_key, state)
  return lockout.describe(state.operator)
end

-- KEYS the lock state, the subject's two sets. ARGV '1' to lift an operator's lock too.
-- Reply: 1 if there was anything to clear.
local function unlock(lock_key, first_key, second_key, lifts_operators)
  local state = lockout.load(lock_key)
  local cleared = redis.call('DEL', first_key, second_key) > 0 or state.stranger or state.device
  state.stranger, state.device = nil, nil
  if lifts_operators == '1' then
    cleared, state.operator = cleared or state.operator, nil
  end
  lockout.save(lock_key, state)
  return cleared and 1
end

-- KEYS the lock state, the strangers' set, the devices' set.
-- ARGV the policy, a spelling, and for an unlock link its lock's lane and `since` (else '' and 0).
-- Reply: 0 if the link's lock is not in force, 1 if done, 2 if done but the account stays locked.
local function forgive(lock_key, stranger_key, device_key, policy, spelling, link_lane, link_since)
  local state = lockout.load(lock_key)
  local linked = state[link_lane]
  if link_lane ~= '' and not (lockout.in_force(linked) and linked.since == tonumber(link_since)) then
    return nil
  end
  account.forgive(account.load(stranger_key, 'stranger', state, ladder.policy(policy)), spelling, now, true)
  account.forgive(account.load(device_key, 'device', state, ladder.policy(policy)), spelling, now, true)
  state[link_lane] = nil
  lockout.save(lock_key, state)
  return lockout.refusal(state, 'stranger') and 2 or 1
end

-- KEYS the lock state, the devices' set. ARGV how long a device cookie can last, in ms.
-- The lane starts afresh, since its failures were the revoked cookies' doing.
local function revoke(lock_key, device_key, cookie_life)
  local state = lockout.load(lock_key)
  state.revoked, state.device = { since = now, ends = now + cookie_life }, nil
  redis.call('DEL', device_key)
  lockout.save(lock_key, state)
end

return batch.run({
  locks = { 1, 0, locks },
  counts = { 2, 2, counts },
  is_pending = { 1, 1, is_pending },
  lock = { 1, 2, lock },
  unlock = { 3, 1, unlock },
  forgive = { 3, 4, forgive },
  revoke = { 2, 1, revoke },
})
