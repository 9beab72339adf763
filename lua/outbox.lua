#!lua flags=allow-oom
-- Bounded queues of alerts that any replica may deliver. A taken job is only put off for the
-- length of its lease, so it comes up again if its replica dies.
--
-- A queue's KEYS: a sorted set of job ids scored by when they are due, a hash of the sealed jobs,
-- and a sorted set of the ids that were added lately, scored by when.
local batch = require('batch')
local now = batch.now

local ADDED, DUPLICATE, FULL = 0, 1, 2

-- ARGV the id, the sealed job, the queue's capacity, and how long in ms it keeps anything.
local function add(due_key, jobs_key, seen_key, id, job, capacity, keep_ms)
  if redis.call('ZSCORE', seen_key, id) or redis.call('ZSCORE', due_key, id) then
    return DUPLICATE
  end
  capacity = tonumber(capacity)
  if redis.call('ZCARD', due_key) >= capacity then
    return FULL
  end
  if redis.call('ZCARD', seen_key) >= capacity then
    redis.call('ZREM', seen_key, redis.call('ZRANGE', seen_key, '0', '0')[1])
  end
  redis.call('ZADD', seen_key, now, id)
  redis.call('ZADD', due_key, now, id)
  redis.call('HSET', jobs_key, id, job)
  for _, key in ipairs({ due_key, jobs_key, seen_key }) do
    redis.call('PEXPIRE', key, keep_ms)
  end
  return ADDED
end

-- ARGV the most jobs to take, and the lease in ms.
-- Reply: { how many jobs the queue holds, { id, sealed job, ... } }.
local function take(due_key, jobs_key, _, most, lease_ms)
  local taken = {}
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', due_key, '-inf', now, 'LIMIT', '0', most)) do
    redis.call('ZADD', due_key, now + lease_ms, id)
    taken[#taken + 1], taken[#taken + 2] = id, redis.call('HGET', jobs_key, id) or ''
  end
  return { redis.call('ZCARD', due_key), taken }
end

-- ARGV the id, and the delay in ms.
local function postpone(due_key, _, _, id, delay_ms)
  if redis.call('ZSCORE', due_key, id) then
    redis.call('ZADD', due_key, now + delay_ms, id)
  end
end

-- ARGV the id.
local function finish(due_key, jobs_key, _, id)
  redis.call('ZREM', due_key, id)
  redis.call('HDEL', jobs_key, id)
end

local function set_turn(key, state, id, period_ms)
  redis.call('HSET', key, 'turn', table.concat({ state, id, now + period_ms }, ' '))
  redis.call('PEXPIRE', key, period_ms)
end

-- Gives one job the sole right to mail an owner, until a period after its last try.
-- KEYS the owner's turn. ARGV the id, and the period in ms.
-- Reply: 0 if the job may send, -1 if it has, or else the ms until another job's turn ends.
local function claim(key, id, period_ms)
  local state, holder, ends = (redis.call('HGET', key, 'turn') or ''):match('^(%a+) (.+) (%d+)$')
  if holder == id and state == 'sent' then
    return -1
  elseif holder and holder ~= id and tonumber(ends) > now then
    return ends - now
  end
  set_turn(key, 'trying', id, period_ms)
end

return batch.run({
  add = { 3, 4, add },
  take = { 3, 2, take },
  postpone = { 3, 2, postpone },
  finish = { 3, 1, finish },
  claim = { 1, 2, claim },
  sent = { 1, 2, function(key, id, period_ms) set_turn(key, 'sent', id, period_ms) end },
})
