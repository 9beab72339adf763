#!lua flags=allow-oom
-- The list of locks, so that paging needs no scan: a sorted set of 'holder namespace subject',
-- scored by when the lock ends. It only points: the subject's lock state is the truth.
local batch = require('batch')
local now = batch.now

-- Manual locks sort after every timed one, in the order in which they began.
local MANUAL = 1e13

local function expire_with_last_lock(key)
  local last = tonumber(redis.call('ZRANGE', key, '-1', '-1', 'WITHSCORES')[2])
  if last and last >= MANUAL then
    redis.call('PERSIST', key)
  elseif last then
    redis.call('PEXPIRE', key, last - now)
  end
end

-- KEYS the index. ARGV the entry, and its lock's `since` and `ends`.
local function add(key, entry, since, ends)
  -- A few ended entries go with each new one, so that no call has to remove very many.
  local ended = redis.call('ZRANGEBYSCORE', key, '-inf', now, 'LIMIT', '0', '16')
  if #ended > 0 then
    redis.call('ZREM', key, unpack(ended))
  end
  redis.call('ZADD', key, ends == '0' and MANUAL + since or ends, entry)
  expire_with_last_lock(key)
end

-- KEYS the index. ARGV the entry.
local function remove(key, entry)
  if redis.call('ZREM', key, entry) == 1 then
    expire_with_last_lock(key)
  end
end

-- KEYS the index. ARGV the score and the entry to continue after, and the page's size.
-- Reply: { how many locks are listed, { entry, score, ... } }.
local function page(key, after_score, after_entry, size)
  local from, skip = math.max(tonumber(after_score), now + 1), 0
  if from == tonumber(after_score) then
    -- If that entry has gone, its equals are listed again rather than missed.
    for rank, entry in ipairs(redis.call('ZRANGEBYSCORE', key, from, from)) do
      skip = entry == after_entry and rank or skip
    end
  end
  return {
    redis.call('ZCOUNT', key, now + 1, '+inf'),
    redis.call('ZRANGEBYSCORE', key, from, '+inf', 'WITHSCORES', 'LIMIT', skip, size),
  }
end

return batch.run({ add = { 1, 3, add }, remove = { 1, 1, remove }, page = { 1, 3, page } })
