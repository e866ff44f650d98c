"""Fleet-wide lists: which assets exist, which need a refit, and which have pieces waiting."""

import time

from tailchain.errors import TooLarge
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script

_LONGEST_PAUSE = 60  # seconds between the parts of an upload
_HEAD_START = 3600  # urgent refits go ahead of this many seconds of routine ones

_ADD = Script("""
if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 1 then return 1 end
if redis.call('SCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
return redis.call('SADD', KEYS[1], ARGV[1])
""")

# Takes the entries that are ready by putting them off. If the taker dies, they come back.
_CLAIM = Script("""
local names = redis.call('ZRANGE', KEYS[1], '-inf', ARGV[1], 'BYSCORE', 'LIMIT', 0, ARGV[3])
for _, name in ipairs(names) do redis.call('ZADD', KEYS[1], ARGV[2], name) end
return names
""")

# Ends a claim, unless someone has set another time since.
_RELEASE = Script("""
if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1]) or 'nan') == tonumber(ARGV[2]) then
    redis.call('ZREM', KEYS[1], ARGV[1])
end
""")


class Registry:
    """Times here are seconds since 1970."""

    def __init__(self, link: Link, max_assets: int) -> None:
        self._link, self._max_assets = link, max_assets

    async def names(self) -> list[str]:
        return sorted(name.decode() for name in await self._link.call("SMEMBERS", keys.ASSETS))

    async def add(self, name: str) -> None:
        if not await self._link.run(_ADD, [keys.ASSETS], name, self._max_assets):
            raise TooLarge(
                f"the fleet has reached {self._max_assets} assets: delete some or raise max_assets"
            )

    async def mend(self, name: str) -> None:
        """List the name only if its asset exists. In this order, a creation meanwhile is seen."""
        await self._link.call("SREM", keys.ASSETS, name)
        if await self._link.call("EXISTS", *keys.of(name)[:2]):
            await self._link.call("SADD", keys.ASSETS, name)

    async def queue_refit(self, name: str, *, urgent: bool = False, delay: float = 0) -> None:
        when = time.time() + delay - urgent * _HEAD_START
        await self._link.call("ZADD", keys.DUE, "LT" if urgent else "NX", when, name)

    async def postpone_refit(self, name: str) -> None:
        """Until something urgent asks for it, or so long that nothing is likely to."""
        await self._link.call("ZADD", keys.DUE, time.time() + _LONGEST_PAUSE, name)

    async def set_deadlines(self, deadlines: dict[str, float]) -> None:
        pairs = (part for name, when in deadlines.items() for part in (when, name))
        await self._link.call("ZADD", keys.DEADLINES, *pairs)

    async def claim(self, queue: str, until: float, most: int) -> list[str]:
        names = await self._link.run(_CLAIM, [queue], time.time(), until, most)
        return [name.decode() for name in names]

    async def release(self, queue: str, name: str, until: float) -> None:
        await self._link.run(_RELEASE, [queue], name, until)
