#!lua flags=allow-oom
-- Checks that a replica and this Redis agree on the format and the secret.
--
-- The hash holds `format`, `created`, `data` (the data key's fingerprint), and for each secret in
-- use `key:FINGERPRINT` (the data key, sealed under it) and `seen:FINGERPRINT`.
local batch = require('batch')
local now = batch.now

local STAMP_EVERY_MS = 60000
local UNUSED_SECRET_LAPSES_MS = 3600000
local KEEP_MS = 10 * 365 * 86400000

local function stamp(key, meta, offered, knows_data_key)
  for fingerprint, sealed in pairs(offered) do
    if knows_data_key and now - (meta['seen:' .. fingerprint] or 0) >= STAMP_EVERY_MS then
      redis.call('HSET', key, 'key:' .. fingerprint, sealed, 'seen:' .. fingerprint, now)
      redis.call('PEXPIRE', key, KEEP_MS)
    end
  end
  for field, seen in pairs(meta) do
    local fingerprint = field:match('^seen:(.*)')
    if knows_data_key and fingerprint and not offered[fingerprint] and now - seen > UNUSED_SECRET_LAPSES_MS then
      redis.call('HDEL', key, field, 'key:' .. fingerprint)
    end
  end
end

-- KEYS the hash. ARGV the format, the data key's fingerprint, then for the secret and for its
-- alternate: the fingerprint and the replica's data key sealed under it.
-- Reply: { the stored format, when it was created, the sealed data key or '' for another secret }.
local function agree(key, format, data, fingerprint, sealed, other_fingerprint, other_sealed)
  if redis.call('EXISTS', key) == 0 then
    redis.call('HSET', key, 'format', format, 'created', now, 'data', data, 'key:' .. fingerprint, sealed)
  end
  local flat, meta = redis.call('HGETALL', key), {}
  for i = 1, #flat, 2 do
    meta[flat[i]] = flat[i + 1]
  end
  local stored = meta['key:' .. fingerprint] or meta['key:' .. other_fingerprint]
  if stored and meta.format == format then
    stamp(key, meta, { [fingerprint] = sealed, [other_fingerprint] = other_sealed }, meta.data == data)
  end
  return { meta.format or '', meta.created or '', stored or '' }
end

return batch.run({ agree = { 1, 6, agree } })
