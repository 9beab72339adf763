#!lua flags=allow-oom
-- Records how a login attempt ended. Only the first report of an attempt changes anything.
-- It runs on a full Redis too: a failure must still count, and a success frees memory.
--
-- settle_address   KEYS the address window
--   ARGV the attempt's id, and its slot's final state ('' frees it)
-- keep, release    KEYS the lane's set
--   ARGV the attempt
-- fail             KEYS the lane's set, the account's lock state
--   ARGV the policy, the attempt, the lane's name, the account's sealed name
-- succeed          KEYS the lane's set, the account's lock state, the other lane's set
--   ARGV the policy, the attempt, the lane's name
--
-- Reply: 0 if the attempt was not pending; 1 if it is settled; 2 if that also ended a refusal
-- that replicas may have cached; or { 0 or 1 as before, the lock that the attempt brought }.
local batch = require('batch')
local window = require('window')
local lockout = require('lockout')
local ladder = require('ladder')
local account = require('account')

local SETTLED, FREED = 1, 2

local function settle_slot(key, attempt, state)
  return window.settle(key, 'P' .. attempt, state) and SETTLED
end

local function fail(lane_key, lock_key, policy, attempt, lane_name, sealed_name)
  local state = lockout.load(lock_key)
  local lane = account.load(lane_key, lane_name, state, ladder.policy(policy))
  local slot = account.find(lane, 'P' .. attempt)
  if not slot then
    -- The first reply may have been lost, and with it the owner's alert.
    local lock = state[lane_name]
    return lock and lock.cause:sub(1, 12) == attempt and { 0, lockout.describe(lock) }
  end
  local lock = account.fail(lane, slot)
  if not lock then
    return SETTLED
  end
  state.name = sealed_name
  lockout.save(lock_key, state)
  return { SETTLED, lockout.describe(lock) }
end

local function succeed(lane_key, lock_key, other_key, policy, attempt, lane_name)
  local at = tonumber(redis.call('ZSCORE', lane_key, 'P' .. attempt))
  if not at then
    return nil
  end
  redis.call('ZREM', lane_key, 'P' .. attempt)
  if redis.call('EXISTS', lane_key, lock_key, other_key) == 0 then
    return SETTLED
  end
  local state = lockout.load(lock_key)
  local function forgive(key, name)
    return account.forgive(account.load(key, name, state, ladder.policy(policy)), attempt:sub(9), at, false)
  end
  local freed = forgive(lane_key, lane_name)
  if lane_name == 'stranger' then
    freed = forgive(other_key, 'device') or freed
  elseif not lockout.in_force(state.stranger) then
    freed = forgive(other_key, 'stranger') or freed
  end
  if not freed then
    return SETTLED
  end
  lockout.save(lock_key, state)
  return FREED
end

return batch.run({
  settle_address = { 1, 2, settle_slot },
  keep = { 1, 1, function(key, attempt) return settle_slot(key, attempt, 'U') end },
  release = { 1, 1, function(key, attempt) return settle_slot(key, attempt, '') end },
  fail = { 2, 4, fail },
  succeed = { 3, 3, succeed },
})
