"""Reads or replaces all that is stored of an asset, in one atomic call."""

from typing import Literal

from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script
from tailchain.store.schema.stored import StoredAsset

_READ = Script(
    """
local record, recent, _, window = unpack(KEYS)
return {
    redis.call('HGETALL', record),
    redis.call('LRANGE', recent, 0, -1),
    redis.call('LRANGE', window, 0, -1),
}
""",
    "no-writes",
)

# ARGV: what may be replaced, and if that is 'same', its marker and fit token. Then the lengths of
# the record and the recent list, then those and the window.
_WRITE = Script("""
local record, recent, turns, window, lease = unpack(KEYS)
if ARGV[1] == 'nothing' and redis.call('EXISTS', record, recent) > 0 then return 0 end
if ARGV[1] == 'same' and (redis.call('LINDEX', recent, -1) ~= ARGV[2]
    or (redis.call('HGET', record, 'fit_token') or '') ~= ARGV[3]) then return 0 end
redis.call('UNLINK', record, recent, turns, window, lease)
local last_field = 5 + ARGV[4]
local last_entry = last_field + ARGV[5]
for at = 6, last_field, 2 do redis.call('HSET', record, ARGV[at], ARGV[at + 1]) end
for at = last_field + 1, #ARGV do
    redis.call('RPUSH', at <= last_entry and recent or window, ARGV[at])
end
return 1
""")


async def read_whole(link: Link, name: str) -> StoredAsset:
    return StoredAsset(*await link.run(_READ, keys.of(name)))


async def write_whole(
    link: Link, name: str, new: StoredAsset, *, over: StoredAsset | Literal["anything", "nothing"]
) -> bool:
    """Returns False, and changes nothing, if Redis holds something other than `over`."""
    guard: tuple[str, bytes, bytes]
    if isinstance(over, StoredAsset):
        guard = ("same", over.recent[-1], over.fields().get("fit_token", b""))
    else:
        guard = (over, b"", b"")
    sizes, parts = (len(new.record), len(new.recent)), (*new.record, *new.recent, *new.window)
    return bool(await link.run(_WRITE, keys.of(name), *guard, *sizes, *parts))
