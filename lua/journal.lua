#!lua flags=allow-oom
-- A bounded record of the latest change to each of many things, which every replica follows.
-- Unlike Pub/Sub, it loses nothing while a replica is disconnected.
--
-- KEYS a sorted set of names scored by position, and a hash of their values.
local batch = require('batch')

-- Positions follow the clock, so that they keep rising after the keys have expired.
local POSITIONS_PER_MS = 10
local TRIMMED = ''

-- ARGV the name, its value, the most entries to keep, and for how long in ms.
local function append(order_key, values_key, name, value, capacity, keep_ms)
  local last = tonumber(redis.call('ZRANGE', order_key, '-1', '-1', 'WITHSCORES')[2]) or 0
  redis.call('ZADD', order_key, math.max(last + 1, batch.now * POSITIONS_PER_MS), name)
  redis.call('HSET', values_key, name, value)

  local oldest = redis.call('ZRANGE', order_key, '0', '1', 'WITHSCORES')
  for i = 1, #oldest, 2 do
    local stale = tonumber(oldest[i + 1]) < (batch.now - keep_ms) * POSITIONS_PER_MS
    if stale or redis.call('ZCARD', order_key) > tonumber(capacity) then
      redis.call('ZREM', order_key, oldest[i])
      redis.call('HDEL', values_key, oldest[i])
      redis.call('HSET', values_key, TRIMMED, oldest[i + 1])
    end
  end
  redis.call('PEXPIRE', order_key, keep_ms)
  redis.call('PEXPIRE', values_key, keep_ms)
end

-- ARGV the position to continue after, and the most entries to return.
-- Reply: { the new position, 1 if entries were trimmed unseen, { name, value, ... } }.
local function read(order_key, values_key, after, most)
  local flat = redis.call('ZRANGEBYSCORE', order_key, after + 1, '+inf', 'WITHSCORES', 'LIMIT', '0', most)
  if #flat == 0 then
    return { tonumber(after), 0, flat }
  end
  local position = tonumber(flat[#flat])
  for i = 1, #flat, 2 do
    flat[i + 1] = redis.call('HGET', values_key, flat[i]) or ''
  end
  local trimmed = tonumber(redis.call('HGET', values_key, TRIMMED)) or 0
  return { position, trimmed > tonumber(after) and 1 or 0, flat }
end

return batch.run({ append = { 2, 4, append }, read = { 2, 2, read } })
