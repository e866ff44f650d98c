"""Keeps what is sent to an asset that cannot be read, until it is mended.

Line protocol, remote write and MQTT have one answer for many assets. "Try again" would hold up the
others for good, and "stored" must be true.
"""

import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass

from tailchain.ingest.assembly.pieces import Pieces
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script
from tailchain.store.registry import Registry
from tailchain.store.schema.codec import decode, encode, reading
from tailchain.store.schema.formats import FORMAT

MOST_BYTES = 8 * 2**20  # for each asset
MOST_ASSETS = 32  # or a fleet that could not be read would fill Redis
SHARED_BYTES = MOST_ASSETS * MOST_BYTES  # for a sender that cannot be refused
NO_ROOM = "its stored data cannot be read, and no more readings can be kept until it is restored"

_NAMES_SECONDS = 1
_OFFSET = struct.Struct("<Q")  # starts each entry: the bytes parked before it

# Gives how many assets are parked, or 0 if this one may not be.
_ADMIT = Script("""
local known = redis.call('ZSCORE', KEYS[1], ARGV[1])
if not known and redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
redis.call('ZADD', KEYS[1], 'NX', 0, ARGV[1])
return redis.call('ZCARD', KEYS[1])
""")

_APPEND = Script("""
local first, last = redis.call('LINDEX', KEYS[1], 0), redis.call('LINDEX', KEYS[1], -1)
local start = first and struct.unpack('<I8', first) or 0
local offset = last and struct.unpack('<I8', last) + #last or 0
if offset - start + #ARGV[1] > tonumber(ARGV[2]) then return 0 end
return redis.call('RPUSH', KEYS[1], struct.pack('<I8', offset) .. ARGV[1])
""")

# ARGV: the oldest entry as it was read, and how many to remove.
_REMOVE = Script(
    """
if redis.call('LINDEX', KEYS[1], 0) == ARGV[1] then redis.call('LTRIM', KEYS[1], ARGV[2], -1) end
""",
    "allow-oom",
)


@dataclass(frozen=True, slots=True)
class Delivery:
    """One asset's share of a request."""

    source: str
    pieces: Sequence[Pieces]
    patient: bool
    format: int = FORMAT  # no migration reaches an asset that cannot be read

    @property
    def rows(self) -> int:
        return sum(each.count for each in self.pieces)


def unpack_delivery(entry: bytes) -> Delivery:
    with reading("a parked request"):
        return decode(entry[_OFFSET.size :], Delivery)


class Parking:
    def __init__(self, link: Link, registry: Registry) -> None:
        self._link, self._registry = link, registry
        self._names: set[str] = set()
        self._names_expire = 0.0

    async def names(self) -> set[str]:
        """The assets that may have something parked, as of a moment ago."""
        if time.monotonic() > self._names_expire:
            listed = await self._link.call("ZRANGE", keys.PARKED, 0, -1)
            self._names = {name.decode() for name in listed}
            self._names_expire = time.monotonic() + _NAMES_SECONDS
        return self._names

    async def holds(self, asset: str) -> bool:
        return bool(await self._link.call("EXISTS", keys.of(asset).parked))

    async def add(self, asset: str, delivery: Delivery, *, refusable: bool) -> bool:
        """Returns False if there is no room."""
        if not (sharing := await self._link.run(_ADMIT, [keys.PARKED], asset, MOST_ASSETS)):
            return False
        room = MOST_BYTES if refusable else SHARED_BYTES // sharing
        added = await self._link.run(_APPEND, [keys.of(asset).parked], encode(delivery), room)
        await self._list(asset)  # in case a release came in between
        return bool(added)

    async def oldest(self, asset: str, count: int) -> list[bytes]:
        entries: list[bytes] = await self._link.call("LRANGE", keys.of(asset).parked, 0, count - 1)
        return entries

    async def remove(self, asset: str, oldest: list[bytes]) -> None:
        if oldest:
            await self._link.run(_REMOVE, [keys.of(asset).parked], oldest[0], len(oldest))

    async def release(self, asset: str, claimed_until: float) -> None:
        """End a claim. In this order, whatever is parked meanwhile is seen."""
        await self._registry.release(keys.PARKED, asset, claimed_until)
        if await self.holds(asset):
            await self._list(asset)

    async def hasten(self, asset: str) -> None:
        """The asset is mended, so what is parked need not wait for its next turn."""
        await self._link.call("ZADD", keys.PARKED, "XX", 0, asset)

    async def _list(self, asset: str) -> None:
        self._names.add(asset)
        await self._link.call("ZADD", keys.PARKED, "NX", 0, asset)
