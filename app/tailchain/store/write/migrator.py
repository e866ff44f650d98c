"""Migrates assets in Redis: each when it is first wanted, and the rest at start.

An asset is replaced in one atomic call, and only if it is still what was read. So any number of
processes may do this at once, and one that is killed leaves every asset whole.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from tailchain.errors import Unreadable
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link
from tailchain.store.registry import Registry
from tailchain.store.schema import formats
from tailchain.store.schema.formats import Outdated
from tailchain.store.schema.migrations.chain import migrated_asset
from tailchain.store.write.whole import read_whole, write_whole

_AT_ONCE = 500

log = structlog.get_logger()


class Migrator:
    def __init__(self, link: Link, registry: Registry) -> None:
        self._link, self._registry = link, registry
        self._fitting = asyncio.Lock()  # one at a time leaves a core for readings

    async def current[Value](self, name: str, read: Callable[[], Awaitable[Value]]) -> Value:
        """What `read` gives of the asset, once that is in this release's format."""
        try:
            return await read()
        except Outdated:
            await self.migrate(name)
            return await read()

    async def migrate(self, name: str) -> None:
        """An asset that cannot be migrated is left untouched, and raises `Unreadable`."""
        async with self._fitting:
            if await self._is_outdated(name):
                old = await read_whole(self._link, name)
                if formats.is_outdated(old.fields().get("format")):
                    new = await asyncio.to_thread(migrated_asset, name, old)
                    await write_whole(self._link, name, new, over=old)

    async def migrate_all(self) -> None:
        names, outdated = await self._registry.names(), []
        for start in range(0, len(names), _AT_ONCE):
            some = names[start : start + _AT_ONCE]
            found = await asyncio.gather(*map(self._is_outdated, some))
            outdated += [name for name, old in zip(some, found, strict=True) if old]
        if outdated:
            log.warning("upgrading stored assets", assets=len(outdated), format=formats.FORMAT)
        random.shuffle(outdated)  # so that processes share the work rather than repeat it
        for name in outdated:
            try:
                await self.migrate(name)
            except Unreadable as error:
                log.error("stored data is damaged", asset=name, error=str(error))

    async def _is_outdated(self, name: str) -> bool:
        with suppress(Unreadable):
            stamp = await self._link.call("HGET", keys.of(name).record, "format")
            return formats.is_outdated(stamp)
        return False
