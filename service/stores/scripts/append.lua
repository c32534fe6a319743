#!lua
-- Adds events to sessions. The first key is the index of all sessions, by their expiry.
local index, events, length, lifetime, most = KEYS[1], cjson.decode(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]
local time = redis.call("TIME")
local now = time[1] * 1e3 + time[2] / 1e3
local lengths = {}
for at, added in ipairs(events) do
  local session = KEYS[at + 1]
  lengths[at] = math.min(redis.call("RPUSH", session, unpack(added)), length)
  redis.call("LTRIM", session, -length, -1)
  redis.call("PEXPIRE", session, lifetime)
  redis.call("ZADD", index, string.format("%.4f", now + lifetime + at / 1e4), session)
end
redis.call("PEXPIRE", index, lifetime)
redis.call("ZREMRANGEBYSCORE", index, "-inf", string.format("%.4f", now))
for _ = 1, redis.call("ZCARD", index) - most do
  redis.call("DEL", redis.call("ZPOPMIN", index)[1])
end
return lengths
