"""The atomic calls on an asset. KEYS are its `AssetKeys`."""

from tailchain.store.redis.keys import COMMIT_KEYS
from tailchain.store.redis.link import Script

_KEYS = "local record, recent, turns, window, lease, parked = unpack(KEYS)\n"

# A writer that dies with the turn holds the others up for this long.
_TURN_MILLISECONDS = 3000

# For any number of assets, each with its `keys.to_commit`. ARGV: the writer's ticket or '', then
# for each asset: the marker and fit token it worked from, the recent list's new entry and marker
# or '', its new streak or '', and how many arguments its other commands take. Each of those is an
# argument count, a name, an index into the asset's keys and the arguments. Returns 1 or 0 for each.
# A key of the wrong type counts as a conflict, so that it stops no other asset, and the load that
# follows reports it.
_COMMIT = f"""
local call, try, stored, ticket, at = redis.call, redis.pcall, {{}}, ARGV[1], 2
for first = 0, #KEYS - 1, {COMMIT_KEYS} do
    local record, recent, turns, window = unpack(KEYS, first + 1, first + {COMMIT_KEYS})
    local held, token, entry, marker, streak, length = unpack(ARGV, at, at + 5)
    local after, turn = at + 6 + length, try('LINDEX', turns, '0')
    local fresh = (not turn or turn == ticket or marker == '')
        and (try('LINDEX', recent, '-1') or '') == held
        and (try('HGET', record, 'fit_token') or '') == token
        and (length == '0' or type(try('LLEN', window)) == 'number')
    if fresh then
        if marker ~= '' then call('RPUSH', recent, entry, marker) end
        if streak ~= '' then call('HSET', record, 'streak', streak) end
        at = at + 6
        while at < after do
            local last = at + 2 + ARGV[at]
            call(ARGV[at + 1], KEYS[first + ARGV[at + 2]], unpack(ARGV, at + 3, last))
            at = last + 1
        end
        if turn == ticket then
            call('LPOP', turns)
            call('PEXPIRE', turns, {_TURN_MILLISECONDS})
        end
    end
    stored[#stored + 1], at = fresh and 1 or 0, after
end
return stored
"""
COMMIT = Script(_COMMIT)
VERIFY = Script(_COMMIT, "allow-oom")  # a commit of nothing, which a full Redis can still do

# ARGV: the marker and fit token already held, a ticket or '', then the record fields wanted.
# Returns 0 while the ticket must wait. Otherwise: the recent list's length, whether the elements
# that follow continue from the marker held, those elements, the fields, and the model if it is new.
LOAD = Script(
    f"""{_KEYS}
local held, ticket = ARGV[1], ARGV[3]
redis.call('LLEN', window) -- an asset that could not be committed must not load either
if ticket ~= '' then
    if not redis.call('LPOS', turns, ticket) and redis.call('RPUSH', turns, ticket) == 1 then
        redis.call('PEXPIRE', turns, {_TURN_MILLISECONDS})
    end
    if redis.call('LINDEX', turns, 0) ~= ticket then return 0 end
end
local length, first = redis.call('LLEN', recent), 0
local marker = redis.call('LINDEX', recent, -1)
if marker and #marker >= 8 and held ~= '' then
    local behind = 2 * (struct.unpack('<I8', marker) - struct.unpack('<I8', held))
    if behind >= 0 and behind < length and redis.call('LINDEX', recent, -1 - behind) == held then
        first = length - behind
    end
end
local refitted = redis.call('HGET', record, 'fit_token') ~= ARGV[2]
return {{
    length,
    first > 0 and 1 or 0,
    redis.call('LRANGE', recent, first, -1),
    redis.call('HMGET', record, unpack(ARGV, 4)),
    refitted and redis.call('HGET', record, 'model'),
}}
""",
    "allow-oom",
)

# ARGV: the record fields wanted. Returns the marker and those. It needs only the first two keys.
READ_RECORD = Script(
    f"""{_KEYS}
return {{redis.call('LINDEX', recent, -1), redis.call('HMGET', record, unpack(ARGV))}}
""",
    "no-writes",
)

# The same, and then the window.
READ_WHOLE = Script(
    f"""{_KEYS}
return {{
    redis.call('LINDEX', recent, -1),
    redis.call('HMGET', record, unpack(ARGV)),
    redis.call('LRANGE', window, 0, -1),
}}
""",
    "no-writes",
)

# ARGV: the lease, fit token and guard the worker started with, the number of chunks it read,
# the chunk that replaces them or '', then record fields and values. Returns whether it published.
PUBLISH = Script(
    f"""{_KEYS}
local token, guard = unpack(redis.call('HMGET', record, 'fit_token', 'fit_guard'))
if redis.call('GET', lease) ~= ARGV[1] or token ~= ARGV[2] or guard ~= ARGV[3] then return 0 end
if ARGV[5] ~= '' then
    redis.call('LTRIM', window, ARGV[4], -1)
    redis.call('LPUSH', window, ARGV[5])
end
redis.call('HSET', record, unpack(ARGV, 6))
return 1
"""
)

# ARGV: a holder, and the milliseconds it wants from now. Zero gives the lease up.
HOLD_LEASE = Script(
    f"""{_KEYS}
if (redis.call('GET', lease) or ARGV[1]) ~= ARGV[1] then return 0 end
if ARGV[2] == '0' then redis.call('DEL', lease)
else redis.call('SET', lease, ARGV[1], 'PX', ARGV[2]) end
return 1
""",
    "allow-oom",
)

# Returns whether there was an asset. A worker or a writer may hold a lease or a turn for none.
DELETE = Script(
    f"""{_KEYS}
redis.call('UNLINK', turns, lease)
return redis.call('UNLINK', record, recent, window, parked)
""",
    "allow-oom",
)
