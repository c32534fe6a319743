#!lua
-- The arguments are a value for each key, and then their lifetime in milliseconds.
for at, key in ipairs(KEYS) do redis.call("SET", key, ARGV[at], "PX", ARGV[#ARGV]) end
