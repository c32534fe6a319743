#!lua flags=no-writes
local sessions = {}
for at, session in ipairs(KEYS) do sessions[at] = redis.call("LRANGE", session, 0, -1) end
return sessions
