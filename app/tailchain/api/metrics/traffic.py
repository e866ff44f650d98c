"""Counts and times of requests. Each process adds its own to Redis, so any can report all."""

from bisect import bisect_left
from collections import Counter

from tailchain.errors import TryAgain
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)

_POLLED = ("/metrics", "/healthz", "/readyz")  # counted, they would keep an idle service writing

# A route, then "code" and a status, "bucket" and an index, or "microseconds" and 0.
Key = tuple[str, str, int]

_ADD = Script("for at = 1, #ARGV, 2 do redis.call('HINCRBY', KEYS[1], ARGV[at], ARGV[at + 1]) end")
_READ = Script("return redis.call('HGETALL', KEYS[1])", "no-writes")


class Traffic:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._unsaved: Counter[Key] = Counter()

    def count(self, route: str, status: int, seconds: float) -> None:
        if route not in _POLLED:
            self._unsaved[route, "code", status] += 1
            self._unsaved[route, "bucket", bisect_left(BUCKETS, seconds)] += 1
            self._unsaved[route, "microseconds", 0] += int(seconds * 1e6)

    async def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, Counter()
        pairs = [(" ".join(map(str, key)), count) for key, count in unsaved.items()]
        try:
            if pairs:
                await self._link.run(_ADD, [keys.REQUESTS], *(x for pair in pairs for x in pair))
        except TryAgain:
            self._unsaved.update(unsaved)

    async def totals(self) -> dict[Key, int]:
        await self.save()
        flat = await self._link.run(_READ, [keys.REQUESTS])
        fields = (field.decode().split() for field in flat[::2])
        return {
            (route, kind, int(number)): int(count)
            for (route, kind, number), count in zip(fields, flat[1::2], strict=True)
        }
