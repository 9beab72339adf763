-- The lock state of an account or an address: a hash with any of these fields.
--
--   stranger, device, operator   a lock: 'level since ends cause'. `ends` is 0 for a manual lock,
--                                and `cause` is the attempt that brought it, with '+' if other spellings helped
--   revoked                      'since ends': device cookies issued up to `since` are void
--   name                         the account's name, sealed
--
-- An ended lock stays for MEMORY_MS, since failures are remembered from its end.
local window = require('window')
local now = require('batch').now

local lockout = { MEMORY_MS = 86400000, HOLDERS = { 'stranger', 'device', 'operator' } }

function lockout.load(key)
  local flat, state = redis.call('HGETALL', key), {}
  for i = 1, #flat, 2 do
    local field, text = flat[i], flat[i + 1]
    if field == 'name' then
      state.name = text
    elseif field == 'revoked' then
      local since, ends = text:match('^(%d+) (%d+)')
      state.revoked = { since = tonumber(since), ends = tonumber(ends) }
    else
      local level, since, ends, cause = text:match('^(%d+) (%d+) (%d+) (.*)')
      state[field] = { level = tonumber(level), since = tonumber(since), ends = tonumber(ends), cause = cause }
    end
  end
  return state
end

function lockout.save(key, state)
  local fields, keep_until = {}, now
  local function add(field, text, needed_until)
    if needed_until > now then
      fields[#fields + 1], fields[#fields + 2] = field, text
      keep_until = math.max(keep_until, needed_until)
    end
  end
  for _, holder in ipairs(lockout.HOLDERS) do
    local lock = state[holder]
    if lock then
      local text = table.concat({ lock.level, lock.since, lock.ends, lock.cause }, ' ')
      add(holder, text, lock.ends == 0 and math.huge or lock.ends + lockout.MEMORY_MS)
    end
  end
  if state.name then
    add('name', state.name, keep_until)
  end
  if state.revoked then
    add('revoked', state.revoked.since .. ' ' .. state.revoked.ends, state.revoked.ends)
  end
  redis.call('DEL', key)
  if #fields > 0 then
    redis.call('HSET', key, unpack(fields))
    if keep_until < math.huge then
      redis.call('PEXPIRE', key, keep_until - now)
    end
  end
end

-- `length` is 0 for a manual lock.
function lockout.new(level, length, cause)
  return { level = level, since = now, ends = length > 0 and now + length or 0, cause = cause }
end

function lockout.in_force(lock)
  return lock ~= nil and (lock.ends == 0 or lock.ends > now)
end

local function refusal(lock, reason)
  if lockout.in_force(lock) then
    return { reason, lock.ends == 0 and -1 or lock.ends - now, lock.level, 1 }
  end
end

-- What the locks say to an attempt in `lane`. An operator's lock holds for every lane.
function lockout.refusal(state, lane)
  return window.longer(refusal(state.operator, window.OPERATOR), refusal(state[lane], window.LOCKED))
end

-- A lock as replies give it.
function lockout.describe(lock)
  return { lock.level, lock.since, lock.ends }
end

return lockout
