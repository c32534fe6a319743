#!lua flags=no-writes
-- A page of the changes after a cursor.
local changes, order, filling = KEYS[1], KEYS[2], KEYS[3]
local state = redis.call("HMGET", changes, "format", "epoch", "position")

-- A server that has restarted, or taken over from another, may hold an older state of the same changes.
local info = redis.pcall("INFO", "server")
local epoch = (state[2] or "") .. " " .. (type(info) == "string" and string.match(info, "run_id:(%x+)") or "")
local anew = epoch ~= ARGV[1] or (tonumber(state[3]) or 0) < tonumber(ARGV[2])
local position, keys = anew and "0" or ARGV[2], {}

if state[1] then
  local found = redis.call("ZRANGEBYSCORE", order, "(" .. position, "+inf", "WITHSCORES", "LIMIT", 0, ARGV[3])
  for at = 1, #found, 2 do keys[#keys + 1], position = found[at], found[at + 1] end
end
return {
  tonumber(state[1]) or 0, epoch, tonumber(position), anew and 1 or 0,
  state[1] and redis.call("EXISTS", filling) or 1,
  keys, #keys > 0 and redis.call("HMGET", changes, unpack(keys)) or {},
}
