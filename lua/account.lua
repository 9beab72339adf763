-- One lane of an account, 'stranger' or 'device': its window, and the failures that it remembers
-- beyond the window, in one sorted set.
--
-- An attempt is 8 bytes of id and 4 of spelling: a keyed hash of the exact name and host.
local window = require('window')
local lockout = require('lockout')
local ladder = require('ladder')
local now = require('batch').now

local account = {}

local SHARED = '+'

local function remove(lane, unwanted)
  local kept, removed = {}, 0
  for _, slot in ipairs(lane.slots) do
    if unwanted(slot) then
      redis.call('ZREM', lane.key, slot.member)
      removed = removed + 1
    else
      kept[#kept + 1] = slot
    end
  end
  lane.slots = kept
  return removed
end

local function failures(lane, since)
  return window.select(lane.slots, since or 0, 'F')
end
account.failures = failures

-- Until when the lane's failures outlive the window. A lone one does not.
local function remembered_until(lane)
  local remembered, lock = failures(lane), lane.state[lane.name]
  if #lane.policy.rungs < 2 or #remembered < 2 then
    return 0
  end
  local lock_ends = lock and (lock.ends == 0 and now or lock.ends) or 0
  return math.max(remembered[#remembered].at, lock_ends) + lockout.MEMORY_MS
end

-- For how long the lane's set is needed, in ms.
function account.keep(lane)
  return math.max(lane.policy.window, remembered_until(lane) - now)
end

-- Reads a lane and drops what it has forgotten. `state` is the account's lock state.
function account.load(key, name, state, policy)
  local lane = { key = key, name = name, state = state, policy = policy, slots = window.slots(key) }
  lane.window_start = now - policy.window
  if lane.slots[1] and lane.slots[1].at <= lane.window_start then
    local remembers = remembered_until(lane) > now
    remove(lane, function(slot)
      return slot.at <= lane.window_start and not (remembers and slot.state == 'F')
    end)
  end
  return lane
end

function account.find(lane, member)
  for _, slot in ipairs(lane.slots) do
    if slot.member == member then
      return slot
    end
  end
end

-- Whether any slot of the lane, or its lock, is another spelling's doing.
function account.is_shared(lane, spelling)
  for _, slot in ipairs(lane.slots) do
    if slot.member:sub(10) ~= spelling then
      return true
    end
  end
  local lock = lane.state[lane.name]
  return lockout.in_force(lock) and lock.cause:sub(9) ~= spelling
end

function account.refusal(lane)
  local policy, start = lane.policy, lane.window_start
  local refusal = window.longer(
    lockout.refusal(lane.state, lane.name),
    window.refusal(window.select(lane.slots, start, 'PFU'), policy.account_limit, policy.window)
  )
  local pending = window.select(lane.slots, start, 'P')
  if #pending == 0 or #policy.rungs == 0 then
    return refusal
  end
  -- Every pending attempt may yet fail, and together they must not pass the next lock.
  local remembered = #failures(lane)
  local room = ladder.next_rung(policy.rungs, remembered) - remembered
  refusal = window.longer(refusal, window.refusal(pending, room, policy.window))
  local first = window.refusal(window.select(lane.slots, start, 'PF'), policy.rungs[1].failures, policy.window)
  if first then
    first[2] = math.min(first[2], pending[#pending].at - start)
  end
  return window.longer(refusal, first)
end

-- Turns a pending slot into a failure. Returns the lock that it brings, which is not saved yet.
function account.fail(lane, slot)
  local rungs, attempt = lane.policy.rungs, slot.member:sub(2)
  window.restate(lane.key, slot.member, 'F', slot.at)
  slot.state, slot.member = 'F', 'F' .. attempt

  local remembered = failures(lane)
  local level = ladder.level_reached(rungs, #remembered, #failures(lane, lane.window_start))
  -- A manual lock outlasts the slots that would show who else had a part in it.
  local mark = level and lane.name == 'device' and account.is_shared(lane, attempt:sub(9)) and SHARED or ''
  local lock = level and lockout.new(level, rungs[level].length, attempt .. mark)
  local held = lane.state[lane.name]
  if lock and lockout.in_force(held) and (held.ends == 0 or (lock.ends ~= 0 and held.ends >= lock.ends)) then
    lock = nil
  end
  lane.state[lane.name] = lock or held

  local surplus = ladder.surplus(rungs, #remembered)
  if surplus > 0 and remembered[surplus].at <= lane.window_start then
    for i = 1, surplus do
      redis.call('ZREM', lane.key, remembered[i].member)
    end
  end
  if #remembered > 1 then
    redis.call('PEXPIRE', lane.key, account.keep(lane))
  end
  return lock
end

local function justifies(lane, lock)
  local rung = lane.policy.rungs[lock.level]
  local since = lock.level == 1 and lock.since - lane.policy.window or 0
  return rung ~= nil and #failures(lane, since) >= rung.failures
end

-- Clears the settled attempts that were made under `spelling` up to the time `before`, and lifts a
-- lock that the rest do not justify; a manual one only if `lifts_manual`.
-- Returns whether a refusal may have ended, in which case the lock state needs saving.
function account.forgive(lane, spelling, before, lifts_manual)
  local was_refused = #lane.slots > 0 and account.refusal(lane)
  local unreportable = now - lane.policy.report_deadline
  local cleared = remove(lane, function(slot)
    return slot.member:sub(10) == spelling and slot.at <= before and (slot.state ~= 'P' or slot.at < unreportable)
  end)
  local lock = lane.state[lane.name]
  local lifts = lock
    and (cleared > 0 or lock.cause:sub(9, 12) == spelling)
    and (lifts_manual or lock.ends ~= 0)
    and not justifies(lane, lock)
  if lifts then
    lane.state[lane.name] = nil
  end
  return lifts or (cleared > 0 and was_refused and was_refused[4] == 1)
end

return account
