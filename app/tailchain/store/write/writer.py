"""Runs jobs against assets: in order for each asset, and again after a conflict."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from tailchain.errors import TailchainError, TryAgain, Unreadable
from tailchain.limits import MAX_VALUES_IN_FLIGHT, check_name
from tailchain.monitor.learning.schedule import due
from tailchain.monitor.readings import SECOND
from tailchain.store import damage
from tailchain.store.redis.link import Link
from tailchain.store.registry import Registry
from tailchain.store.schema.recent import ResendHorizon
from tailchain.store.schema.record import Configuration, new_token, no_such_asset
from tailchain.store.write.cached import CachedAsset, load_recent, refreshed
from tailchain.store.write.commit import commit, episodes_to_sample
from tailchain.store.write.migrator import Migrator
from tailchain.store.write.transaction import Transaction

Answer = TypeVar("Answer")

_JOBS_IN_A_COMMIT = 256
HEAVY_VALUES = 50_000  # work on more than this leaves the event loop, and commits alone
_LONG_READS = 8
_PATIENCE_SECONDS = 10
_TURN_POLL_SECONDS = 0.002
_REQUEUE_AFTER = 60 * SECOND


def clock() -> int:
    return time.time_ns() // 1000


@dataclass(slots=True)
class _Job:
    work: Callable[[Transaction], Any]
    creates: bool
    values: int
    needs_recent: Callable[[ResendHorizon], bool]


_Waiting = tuple[_Job, asyncio.Future[Any]]


class AssetWriter:
    def __init__(
        self,
        link: Link,
        registry: Registry,
        migrator: Migrator,
        first_configuration: Callable[[str], Awaitable[Configuration]],
        cache_bytes: int,
    ) -> None:
        self._link, self._registry, self._first_configuration = link, registry, first_configuration
        self._migrator = migrator
        self._cache: OrderedDict[str, tuple[CachedAsset, int]] = OrderedDict()  # and its size
        self._spare_bytes, self._values = cache_bytes, 0
        self._queues: dict[str, deque[_Waiting]] = {}
        # After a restart the whole fleet is wanted at once, which no one round trip could carry.
        self._long_reads = asyncio.Semaphore(_LONG_READS)
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(
        self,
        name: str,
        work: Callable[[Transaction], Answer],
        *,
        creates: bool = False,
        values: int = 0,
        needs_recent: Callable[[ResendHorizon], bool] = lambda _: False,
    ) -> Answer:
        """The work's answer, once what it did is stored. `values` is its size.

        The stored recent readings are long, so they are loaded only if `needs_recent` says so.
        """
        # A small body can decode to a large table, so a limit on bytes in flight is not enough.
        if self._values and self._values + values > MAX_VALUES_IN_FLIGHT:
            raise TryAgain("too many readings are in flight")
        job = _Job(work, creates, values, needs_recent)
        self._values += values
        try:
            answer = await self._answer(name, job)
        finally:
            self._values -= values
        if isinstance(answer, Exception):
            raise answer
        return cast(Answer, answer)

    async def _answer(self, name: str, job: _Job) -> Any:
        if name in self._queues:
            answered = asyncio.get_running_loop().create_future()
            self._queues[name].append((job, answered))
            return await answered
        self._queues[check_name("asset", name)] = deque()
        try:
            return (await self._settle(name, [job]))[0]
        except Unreadable as error:
            await damage.note(self._link, name, damage.STATE, str(error))
            raise
        finally:
            self._hand_over(name)

    def cached_names(self) -> set[str]:
        return set(self._cache)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)

    def _hand_over(self, name: str) -> None:
        """Jobs that came during a commit share the next one."""
        if self._queues[name]:
            task = asyncio.create_task(self._drain(name, self._queues[name]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        else:
            del self._queues[name]

    async def _drain(self, name: str, queue: deque[_Waiting]) -> None:
        while queue:
            taken = [queue.popleft()]
            values = taken[0][0].values
            while queue and len(taken) < _JOBS_IN_A_COMMIT:
                values += queue[0][0].values
                if values > HEAVY_VALUES:
                    break
                taken.append(queue.popleft())
            try:
                answers = await self._settle(name, [job for job, _ in taken])
            except TryAgain as error:  # the rest would only wait as long again
                taken += queue
                queue.clear()
                answers = [error] * len(taken)
            except Exception as error:
                answers = [error] * len(taken)
            for (_, answered), answer in zip(taken, answers, strict=True):
                if not answered.cancelled():
                    answered.set_result(answer)
        del self._queues[name]

    def _settle(self, name: str, jobs: list[_Job]) -> Awaitable[list[Any]]:
        return self._migrator.current(name, lambda: self._run_until_committed(name, jobs))

    async def _run_until_committed(self, name: str, jobs: list[_Job]) -> list[Any]:
        heavy = jobs[0].values > HEAVY_VALUES
        # The copy stays out of the cache until it is known to match Redis again.
        asset, size = self._cache.pop(name, (None, 0))
        self._spare_bytes += size
        give_up = time.monotonic() + _PATIENCE_SECONDS
        if asset is None:
            async with self._long_reads:
                asset = await self._refresh(CachedAsset(name), b"", give_up)
        ticket, conflicts = b"", 0
        while True:
            if not asset.stored_marker:
                asset.configuration = await self._first_configuration(name)
            needs_recent = any(job.needs_recent(asset.horizon) for job in jobs)
            if not needs_recent or await self._load_recent(asset, give_up):
                transaction, started = Transaction(asset, clock()), time.monotonic()
                answers = (
                    await asyncio.to_thread(_run, jobs, transaction)
                    if heavy
                    else _run(jobs, transaction)
                )
                if not ticket:  # Only waiting uses up patience, or a long job could never rerun.
                    give_up += time.monotonic() - started
                if await self._commit(transaction, ticket, give_up):
                    break
            # One conflict is routine. After two, take turns, or a slow writer would starve.
            conflicts += 1
            if conflicts == 2:
                ticket = new_token()
            asset = await self._refresh(asset, ticket, give_up)
        if asset.stored_marker:
            await self._ask_for_refit(transaction)
            self._remember(asset)
        return answers

    async def _commit(self, transaction: Transaction, ticket: bytes, give_up: float) -> bool:
        sampled = episodes_to_sample(transaction)
        if sampled and not await self._load_recent(transaction.asset, give_up):
            return False
        creates = not transaction.asset.stored_marker and transaction.changed
        if creates:
            await self._registry.add(transaction.asset.name)
        committed = await commit(self._link, transaction, ticket, sampled)
        if creates and committed:
            await self._registry.add(transaction.asset.name)  # in case a delete came in between
        return committed

    async def _refresh(self, asset: CachedAsset, ticket: bytes, give_up: float) -> CachedAsset:
        while True:
            _check_patience(asset.name, give_up)
            if fresh := await refreshed(self._link, asset, ticket):
                return fresh
            await asyncio.sleep(_TURN_POLL_SECONDS)

    async def _load_recent(self, asset: CachedAsset, give_up: float) -> bool:
        if asset.recent is not None:
            return True
        async with self._long_reads:
            _check_patience(asset.name, give_up)
            return await load_recent(self._link, asset)

    async def _ask_for_refit(self, transaction: Transaction) -> None:
        asset = transaction.asset
        summary = asset.model.summary if asset.model else None
        asked = not transaction.edited and transaction.now - asset.queued_at < _REQUEUE_AFTER
        if not asked and due(summary, asset.state, asset.configuration.effective):
            asset.queued_at = transaction.now
            try:
                await self._registry.queue_refit(
                    asset.name, urgent=transaction.edited or summary is None
                )
            except TryAgain:
                asset.queued_at = 0  # the commit stands, so its answers must go out

    def _remember(self, asset: CachedAsset) -> None:
        self._cache[asset.name] = asset, (size := asset.size)
        self._spare_bytes -= size
        while self._spare_bytes < 0 and len(self._cache) > 1:
            self._spare_bytes += self._cache.popitem(last=False)[1][1]


def _check_patience(name: str, give_up: float) -> None:
    if time.monotonic() > give_up:
        raise TryAgain(f"the service is too busy to reach asset {name!r}")


def _run(jobs: list[_Job], transaction: Transaction) -> list[Any]:
    answers = []
    for job in jobs:
        try:
            if not (job.creates or transaction.asset.stored_marker):
                raise no_such_asset(transaction.asset.name)
            answers.append(job.work(transaction))
        except TailchainError as error:
            answers.append(error)
    return answers
