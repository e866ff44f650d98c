"""The whole store as one zip file, which any Redis or Redis Cluster can take back.

Each asset is read, and restored, in one atomic call, so the service may go on running.
"""

import zlib
from collections.abc import AsyncIterator, Collection
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from tailchain.errors import BadInput, NotFound, Unreadable
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tailchain.store.redis.link import Script
from tailchain.store.schema.formats import FORMAT, check_format
from tailchain.store.schema.record import new_token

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

# ARGV: whether to replace, the lengths of the record and recent list, then those and the window.
_WRITE = Script("""
local record, recent, _, window = unpack(KEYS)
if ARGV[1] == '0' and redis.call('EXISTS', record, recent) > 0 then return 0 end
redis.call('UNLINK', unpack(KEYS))
local last_field = 3 + ARGV[2]
local last_entry = last_field + ARGV[3]
for at = 4, last_field, 2 do redis.call('HSET', record, ARGV[at], ARGV[at + 1]) end
for at = last_field + 1, #ARGV do
    redis.call('RPUSH', at <= last_entry and recent or window, ARGV[at])
end
return 1
""")

_CONTENTS = "contents.json"


class _Contents(msgspec.Struct):
    tailchain_format: int
    groups: dict[str, str] = {}
    assets: list[str] = []  # each is the member named by its position


class Stored(msgspec.Struct):
    record: list[bytes] = msgspec.field(name="head")  # fields and values in turn
    recent: list[bytes] = msgspec.field(name="journal")
    window: list[bytes]


async def back_up(fleet: Fleet, path: Path) -> tuple[int, list[str]]:
    """Gives the number of assets saved, and those whose keys are too damaged to copy."""
    contents, unreadable = _Contents(FORMAT, await fleet.groups.stored()), []
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name in await fleet.registry.names():
            try:
                stored = Stored(*await fleet.bulk.run(_READ, keys.of(name)))
            except Unreadable:
                unreadable.append(name)
                continue
            if stored.record:
                archive.writestr(str(len(contents.assets)), msgspec.msgpack.encode(stored))
                contents.assets.append(name)
        archive.writestr(_CONTENTS, msgspec.json.encode(contents))
    return len(contents.assets), unreadable


async def restore(
    fleet: Fleet, path: Path, only: Collection[str] = (), *, replace: bool = False
) -> AsyncIterator[tuple[str, bool]]:
    """Gives each asset, and whether it was restored. The whole file is checked first."""
    try:
        with ZipFile(path) as archive:
            contents = msgspec.json.decode(archive.read(_CONTENTS), type=_Contents)
            check_format(contents.tailchain_format, str(path))
            if archive.testzip() is not None:
                raise BadZipFile("a checksum does not match")
            if absent := set(only) - set(contents.assets):
                raise NotFound(f"{path} holds no asset named {min(absent)!r}")
            await fleet.check_format()
            for group, layer in () if only else contents.groups.items():
                await fleet.link.call("HSET" if replace else "HSETNX", keys.GROUPS, group, layer)
            for number, name in enumerate(contents.assets):
                if not only or name in only:
                    stored = msgspec.msgpack.decode(archive.read(str(number)), type=Stored)
                    yield name, await _write(fleet, name, stored, replace)
    except (BadZipFile, KeyError, msgspec.DecodeError, zlib.error) as error:
        raise BadInput(f"{path} is damaged, or is not a Tailchain backup: {error}") from None


async def _write(fleet: Fleet, name: str, stored: Stored, replace: bool) -> bool:
    record = [*stored.record, b"fit_token", new_token()]  # which voids any fit under way
    sizes = int(replace), len(record), len(stored.recent)
    await fleet.registry.add(name)
    written = await fleet.link.run(
        _WRITE, keys.of(name), *sizes, *record, *stored.recent, *stored.window
    )
    await fleet.registry.add(name)  # in case a sweep came in between
    await fleet.registry.set_deadline(name, 0)  # for any pieces of readings that were waiting
    return bool(written)
