"""The whole store as one zip file, which any Redis or Redis Cluster can take back.

Each asset is read, and restored, in one atomic call, so the service may go on running. An asset
is restored in the format it was saved in, and then migrated like any other.
"""

import zlib
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from tailchain.errors import BadInput, NotFound, Unreadable
from tailchain.store import fleet_log
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tailchain.store.schema.formats import FORMAT, check_format
from tailchain.store.schema.record import new_token
from tailchain.store.schema.stored import StoredAsset
from tailchain.store.write.whole import read_whole, write_whole

_CONTENTS = "contents.json"


class _Contents(msgspec.Struct):
    tailchain_format: int
    groups: dict[str, str] = {}
    assets: list[str] = []  # each is the member named by its position
    log: list[fleet_log.FleetEntry] = []


async def back_up(fleet: Fleet, path: Path) -> tuple[int, list[str]]:
    """Gives the number of assets saved, and those whose keys are too damaged to copy."""
    contents, unreadable = _Contents(FORMAT, await fleet.groups.stored()), []
    contents.log = await fleet_log.read(fleet.bulk)
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name in await fleet.registry.names():
            try:
                stored = await read_whole(fleet.bulk, name)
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
            await fleet_log.add(fleet.link, () if only else contents.log)
            for number, name in enumerate(contents.assets):
                if not only or name in only:
                    stored = msgspec.msgpack.decode(archive.read(str(number)), type=StoredAsset)
                    yield name, await _write(fleet, name, stored, replace)
    except (BadZipFile, KeyError, msgspec.DecodeError, zlib.error) as error:
        raise BadInput(f"{path} is damaged, or is not a Tailchain backup: {error}") from None


async def _write(fleet: Fleet, name: str, stored: StoredAsset, replace: bool) -> bool:
    stored.record += [b"fit_token", new_token()]  # which voids any fit under way
    await fleet.registry.add(name)
    written = await write_whole(fleet.link, name, stored, over="anything" if replace else "nothing")
    await fleet.registry.add(name)  # in case a sweep came in between
    await fleet.registry.set_deadlines({name: 0})  # for any pieces of readings that were waiting
    with suppress(Unreadable):  # it was saved damaged, and its status says so
        await fleet.migrator.migrate(name)
    if written:
        await fleet.parking.hasten(name)
    return written
