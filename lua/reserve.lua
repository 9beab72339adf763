#!lua
-- Admits a login attempt by reserving its slots, or refuses it and stores nothing.
--
-- reserve           KEYS address window, address lock state, the lane's set, account lock state
-- reserve_address   KEYS the first two, and reserve_account KEYS the last two: Cluster's two steps
--   ARGV the policy, the attempt, and when its device cookie was issued ('' for a stranger)
--   Reply: the lane's remembered failures if admitted, -1 if the cookie is revoked, -2 if other
--   spellings have helped to close the device lane, or { the address's refusal or 0, the account's refusal or 0 }
local batch = require('batch')
local window = require('window')
local lockout = require('lockout')
local ladder = require('ladder')
local account = require('account')

local REVOKED, CROWDED = -1, -2

local function address_refusal(key, lock_key, member, policy, maybe_locked)
  local refusal = policy.address_limit > 0 and window.stored_refusal(key, policy.address_limit, policy.window)
  if not refusal or redis.call('ZSCORE', key, member) then
    refusal = nil
  end
  return maybe_locked and window.longer(lockout.refusal(lockout.load(lock_key), 'operator'), refusal) or refusal
end

-- A key is nil when this call is for the other half. `stored` is false if nothing but the
-- address window exists, as for nearly every attempt of a stuffing run.
local function reserve(address_key, address_lock_key, lane_key, lock_key, policy, attempt, issued, stored)
  local member = 'P' .. attempt
  local address_member = member:sub(1, 9)
  local failures, keep, by_account = 0, policy.window_text, nil
  if lane_key and stored then
    local state = lockout.load(lock_key)
    if issued ~= '' and state.revoked and tonumber(issued) <= state.revoked.since then
      return REVOKED
    end
    local lane = account.load(lane_key, issued == '' and 'stranger' or 'device', state, policy)
    by_account = not account.find(lane, member) and account.refusal(lane)
    -- Anyone can earn a cookie for a look-alike, so this lane's refusal is never for all spellings.
    if by_account and issued ~= '' and by_account[1] ~= window.OPERATOR then
      if not lockout.in_force(state.operator) and account.is_shared(lane, attempt:sub(9)) then
        return CROWDED
      end
      by_account[4] = 0
    end
    failures, keep = #account.failures(lane), account.keep(lane)
  end
  local by_address = address_key and address_refusal(address_key, address_lock_key, address_member, policy, stored)
  if by_address or by_account then
    return { by_address or 0, by_account or 0 }
  end

  if address_key and policy.address_limit > 0 then
    window.take(address_key, address_member, policy.window_text)
  end
  if lane_key then
    window.take(lane_key, member, keep)
  end
  return failures
end

return batch.run({
  reserve = { 4, 3, function(address_key, address_lock_key, lane_key, lock_key, policy, attempt, issued)
    local stored = redis.call('EXISTS', address_lock_key, lane_key, lock_key) > 0
    return reserve(address_key, address_lock_key, lane_key, lock_key, ladder.policy(policy), attempt, issued, stored)
  end },
  reserve_address = { 2, 3, function(address_key, lock_key, policy, attempt, issued)
    return reserve(address_key, lock_key, nil, nil, ladder.policy(policy), attempt, issued, true)
  end },
  reserve_account = { 2, 3, function(lane_key, lock_key, policy, attempt, issued)
    local stored = redis.call('EXISTS', lane_key, lock_key) > 0
    return reserve(nil, nil, lane_key, lock_key, ladder.policy(policy), attempt, issued, stored)
  end },
})
