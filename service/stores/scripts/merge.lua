#!lua flags=allow-oom
-- Stores changes, even when sessions have filled the memory. New ones get a stamp; restored ones bring theirs.
-- The hash maps a change's key to "stamp value". Its other fields are told apart by lacking a leading "[".
local changes, order, filling = KEYS[1], KEYS[2], KEYS[3]
local entries, after, format = cjson.decode(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local function whole(number) return string.format("%.0f", number) end

local time = redis.call("TIME")
local now = time[1] * 1e6 + time[2]
local state = redis.call("HMGET", changes, "format", "clock", "position")
local stored_format, clock, position = tonumber(state[1]), tonumber(state[2]) or 0, tonumber(state[3]) or 0
if stored_format and stored_format > format then return { stored_format, 0 } end
if not stored_format then
  redis.call("DEL", order)
  redis.call("HSET", changes, "format", format, "epoch", whole(now))
end

local new_stamp, taken = after and math.max(now, clock + 1, after + 1), 0
for _, entry in ipairs(entries) do
  local stamp, held = new_stamp or tonumber(entry[3]), redis.call("HGET", changes, entry[1])
  if not held or tonumber(string.match(held, "^%d+")) < stamp then
    taken, clock = taken + 1, math.max(clock, stamp)
    redis.call("HSET", changes, entry[1], whole(stamp) .. " " .. entry[2])
    redis.call("ZADD", order, whole(position + taken), entry[1])
  end
end
if taken > 0 then redis.call("HSET", changes, "clock", whole(clock), "position", whole(position + taken)) end
if not stored_format or (taken > 0 and not after) then redis.call("SET", filling, 1, "PX", 1000) end
return { format, whole(clock) }
