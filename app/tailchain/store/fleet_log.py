"""The log of what an asset's own log cannot hold: deletions, exports and changes to groups."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import msgspec
import structlog

from tailchain.errors import TryAgain
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script
from tailchain.store.schema.codec import reading

FleetAction = Literal["delete", "export", "group"]

_KEPT = 1000  # of each action, so that nightly exports do not push out the deletions
_ADD = Script(f"""
redis.call('ZADD', KEYS[1], ARGV[1], ARGV[2])
return redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -{_KEPT + 1})
""")


@dataclass(frozen=True, slots=True)
class FleetEntry:
    time: int
    action: FleetAction
    summary: str
    note: str = ""
    asset: str | None = None


async def record(link: Link, entry: FleetEntry) -> None:
    """A full Redis is mended by exporting and deleting, so those must not fail for want of room."""
    try:
        await add(link, [entry])
    except TryAgain as error:
        structlog.get_logger().warning(entry.summary, note=entry.note, not_stored=str(error))


async def add(link: Link, entries: Iterable[FleetEntry]) -> None:
    for entry in entries:
        await link.run(_ADD, [keys.LOG + entry.action], entry.time, msgspec.json.encode(entry))


async def read(link: Link) -> list[FleetEntry]:
    """Newest first."""
    stored = [await link.call("ZRANGE", keys.LOG + each, 0, -1) for each in get_args(FleetAction)]
    with reading("the fleet's log"):
        entries = [msgspec.json.decode(text, type=FleetEntry) for some in stored for text in some]
    return sorted(entries, key=lambda entry: entry.time, reverse=True)
