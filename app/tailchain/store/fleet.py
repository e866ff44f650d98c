"""The store as the API and the subscribers use it."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from tailchain.detection.arrays import Ints
from tailchain.errors import BadInput, NotFound, TryAgain, UnfitStore
from tailchain.ingest.assembly.assembler import Assembled
from tailchain.monitor.learning.model import Model
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.results import Results
from tailchain.monitor.state import State
from tailchain.settings.config import Config
from tailchain.store import fleet_log, rejections
from tailchain.store.groups import Groups
from tailchain.store.overview import OVERVIEW_FIELDS, Damaged, Overview, RecordReader
from tailchain.store.redis import keys, scripts
from tailchain.store.redis.link import Link, Script
from tailchain.store.registry import Registry
from tailchain.store.schema.formats import FORMAT, check_store
from tailchain.store.schema.recent import ScoredRows
from tailchain.store.schema.record import Configuration, no_such_asset
from tailchain.store.write.jobs import Job
from tailchain.store.write.migrator import Migrator
from tailchain.store.write.parking import Parking
from tailchain.store.write.transaction import Assemble, Transaction
from tailchain.store.write.writer import AssetWriter
from tailchain.wall_clock import clock

_SWEEP_CLAIM_SECONDS = 10
_AT_ONCE = 100

# Gives the format that it found. It may write, so a Redis that takes no writes refuses it.
_RAISE_FORMAT = Script(
    """
local found = redis.call('HGET', KEYS[1], 'format')
if not found or (tonumber(found) or math.huge) < tonumber(ARGV[1]) then
    redis.call('HSET', KEYS[1], 'format', ARGV[1])
end
return found
""",
    "allow-oom",
)


class Fleet:
    def __init__(self, config: Config) -> None:
        link = partial(Link, *config.redis_address(), may_lose_data=config.redis_may_lose_data)
        self.link = link()
        self.bulk = link()  # so that long reads never hold up a commit
        self.registry = Registry(self.link, config.max_assets)
        self.groups = Groups(self.link, config)
        self.parking = Parking(self.link, self.registry)
        self.migrator = Migrator(self.bulk, self.registry)
        self.records = RecordReader(self.bulk, self.registry, self.migrator)
        self._writer = AssetWriter(
            self.link,
            self.registry,
            self.migrator,
            self._first_configuration,
            config.cache_megabytes * 2**20,
        )
        self.run = self._writer.run

    @classmethod
    @asynccontextmanager
    async def open(cls, config: Config) -> AsyncIterator[Fleet]:
        fleet = cls(config)
        try:
            yield fleet
        finally:
            await fleet.close()

    async def close(self) -> None:
        await self._writer.finish()
        await self.link.close()
        await self.bulk.close()

    async def check_format(self) -> None:
        """Stamp the store, so that earlier releases keep off it, or refuse a later release's."""
        check_store(await self.link.run(_RAISE_FORMAT, [keys.SERVICE], FORMAT))

    async def refuse_unfit_store(self) -> None:
        """For a process that is starting, and that will wait for a Redis which is down."""
        try:
            await self.link.check_primaries()
            await self.check_format()
        except UnfitStore:
            raise
        except TryAgain:
            pass

    async def mend_index(self) -> None:
        """A crash can leave a name with no asset, and a failover an asset with no name."""
        listed = set(await self.registry.names())
        names = list(listed | self._writer.cache.names())
        for start in range(0, len(names), _AT_ONCE):
            some = names[start : start + _AT_ONCE]
            found = await asyncio.gather(*(self.bulk.call("EXISTS", *keys.of(n)[:2]) for n in some))
            for name, exists in zip(some, found, strict=True):
                if bool(exists) != (name in listed):
                    await self.registry.mend(name)

    async def take(self, asset: str, readings: Readings, identities: Ints) -> Results:
        results = await self.run(
            asset,
            lambda transaction: transaction.take(readings, identities),
            creates=True,
            values=readings.values.size,
        )
        return results()

    async def recent(self, asset: str) -> tuple[Model | None, State, ScoredRows]:
        """The asset's model, state and latest readings, as of one commit."""
        return await self.run(
            asset,
            lambda transaction: (transaction.asset.model, transaction.state, transaction.recent()),
        )

    async def assemble(self, jobs: Sequence[Job]) -> None:
        """Run jobs that answer `Assembled`, and note when each asset's open readings are due."""
        await self._writer.run_all(jobs)
        waiting = [job for job in jobs if isinstance(job.answer, Assembled) and job.answer.deadline]
        if waiting:
            try:
                await self.registry.set_deadlines(
                    {job.asset: job.answer.deadline / SECOND for job in waiting}
                )
            except TryAgain as error:
                for job in waiting:
                    job.answer = error

    async def overdue(self, work: Assemble) -> None:
        """Assemble each asset whose deadline has passed."""

        async def release(job: Job, until: float) -> None:
            if isinstance(job.answer, BadInput) and not isinstance(job.answer, NotFound):
                await self.reject(job.asset, "assembly", [str(job.answer)])
            elif not isinstance(job.answer, Assembled | NotFound):
                raise job.answer
            await self.registry.release(keys.DEADLINES, job.asset, until)

        while True:
            until = time.time() + _SWEEP_CLAIM_SECONDS
            assets = await self.registry.claim(keys.DEADLINES, until, _AT_ONCE)
            jobs = [Job(asset, lambda transaction: transaction.assemble(work)) for asset in assets]
            await self.assemble(jobs)
            await asyncio.gather(*(release(job, until) for job in jobs))
            if len(assets) < _AT_ONCE:
                return

    async def reject(
        self, asset: str | None, source: str, reasons: list[str], count: int | None = None
    ) -> None:
        if reasons:
            await rejections.record(
                self.link, asset, source, reasons, len(reasons) if count is None else count, clock()
            )

    async def log(
        self, action: fleet_log.FleetAction, summary: str, note: str = "", asset: str | None = None
    ) -> None:
        entry = fleet_log.FleetEntry(clock(), action, summary, note, asset)
        await fleet_log.record(self.link, entry)

    async def unattributed_rejections(self) -> tuple[int, list[rejections.Rejection]]:
        return rejections.parse(*await self.bulk.call("HMGET", keys.SERVICE, *rejections.FIELDS))

    async def overview(self, asset: str) -> Overview:
        return await self.records.one(asset, OVERVIEW_FIELDS, Overview.of)

    def overviews(self) -> AsyncIterator[Overview | Damaged]:
        return self.records.every(OVERVIEW_FIELDS, Overview.of)

    async def spread_settings(self, note: str = "") -> None:
        """Bring every asset's stored settings in line with the defaults and the groups."""
        groups = await self.groups.all()

        def inherit(asset: str, transaction: Transaction) -> None:
            transaction.configure(
                self.groups.configuration(asset, transaction.configuration.own, groups), note
            )

        stale = []
        async for each in self.overviews():
            if isinstance(each, Overview):
                old = each.configuration
                if old != self.groups.configuration(each.name, old.own, groups):
                    stale.append(each.name)
        for start in range(0, len(stale), _AT_ONCE):
            jobs = (self.run(name, partial(inherit, name)) for name in stale[start:][:_AT_ONCE])
            for outcome in await asyncio.gather(*jobs, return_exceptions=True):
                if isinstance(outcome, Exception) and not isinstance(outcome, BadInput):
                    raise outcome
        if groups != await self.groups.all():  # another change overlapped this one
            await self.spread_settings(note)

    async def delete(self, asset: str) -> None:
        deleted = await self.link.run(scripts.DELETE, keys.of(asset))
        await self.registry.mend(asset)
        if not deleted:
            raise no_such_asset(asset)

    async def _first_configuration(self, asset: str) -> Configuration:
        await self.check_format()
        return await self.groups.first_configuration(asset)
