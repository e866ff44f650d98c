"""Runs jobs against assets: in order for each asset, and again after a conflict.

The assets that are ready are stepped in one call and committed in another. One that has to wait
for anything, such as a load, goes on by itself and holds up no other.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from typing import Any, cast

from tailchain.errors import BadInput, TryAgain, Unreadable
from tailchain.limits import MAX_VALUES_IN_FLIGHT, check_name
from tailchain.monitor.learning.model import Untrained, without_training
from tailchain.monitor.learning.schedule import readings_until_due
from tailchain.monitor.readings import SECOND
from tailchain.monitor.stream.step import Step, together
from tailchain.store import damage
from tailchain.store.redis.link import Link
from tailchain.store.registry import Registry
from tailchain.store.schema.record import Configuration, new_token
from tailchain.store.write.cache import Cache
from tailchain.store.write.cached import CachedAsset, load_recent, refreshed
from tailchain.store.write.commit import Commit, episodes_to_sample, send, take_snapshots
from tailchain.store.write.jobs import Caller, Job, run_jobs
from tailchain.store.write.migrator import Migrator
from tailchain.store.write.transaction import RecentWanted, Transaction
from tailchain.wall_clock import clock

_JOBS_IN_A_COMMIT = 256
_HEAVY_VALUES = 50_000  # work on more than this leaves the event loop, and commits alone
# After so much, the event loop gets a turn, and Redis can work while the next are stepped.
_ASSETS_IN_A_CALL, _VALUES_IN_A_CALL = 64, 4096
# A step costs as much as so many values besides its own. So much in all is worth a thread.
_VALUES_A_STEP, _VALUES_FOR_A_THREAD = 80, 1600
_LONG_READS = 8
_PATIENCE_SECONDS = 10
_TURN_POLL_SECONDS = 0.002
_REQUEUE_AFTER = 60 * SECOND


class _Queue:
    """An asset's jobs. The first few are under way, and those that came since share the next."""

    __slots__ = ("callers", "jobs", "name", "under_way")

    def __init__(self, name: str) -> None:
        self.name = name
        self.jobs: list[Job] = []
        self.callers: list[Caller] = []
        self.under_way: list[Job] = []

    def start(self) -> int:
        """Gives the size of the jobs that are now under way."""
        count, values = 1, self.jobs[0].values
        for job in self.jobs[1:_JOBS_IN_A_COMMIT]:
            if values + job.values > _HEAVY_VALUES:
                break
            count, values = count + 1, values + job.values
        self.under_way = self.jobs[:count]
        return values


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
        self.cache, self._values = Cache(cache_bytes), 0
        self._queues: dict[str, _Queue] = {}
        self._ready: deque[_Queue] = deque()
        self._scheduled = False
        # After a restart the whole fleet is wanted at once, which no one round trip could carry.
        self._long_reads = asyncio.Semaphore(_LONG_READS)
        self._stepping = ThreadPoolExecutor(1, "stepping")
        self._tasks: set[asyncio.Task[None]] = set()

    async def run[Answer](
        self,
        name: str,
        work: Callable[[Transaction], Answer],
        *,
        creates: bool = False,
        values: int = 0,
    ) -> Answer:
        """The work's answer, once what it did is stored. `values` is its size."""
        job = Job(name, work, creates, values)
        await self.run_all([job])
        if isinstance(job.answer, Exception):
            raise job.answer
        return cast(Answer, job.answer)

    async def run_all(self, jobs: Sequence[Job]) -> None:
        """Give each job its answer. Each succeeds or fails by itself."""
        caller = Caller(len(jobs))
        for job in jobs:
            try:
                self._enqueue(job, caller)
            except (BadInput, TryAgain) as error:
                job.answer = error
                caller.count_one()
        if jobs:
            await caller.served

    async def finish(self) -> None:
        while self._queues:
            await asyncio.gather(asyncio.sleep(0), *self._tasks)
        self._stepping.shutdown()

    def _enqueue(self, job: Job, caller: Caller) -> None:
        # A small body can decode to a large table, so a limit on bytes in flight is not enough.
        if self._values and self._values + job.values > MAX_VALUES_IN_FLIGHT:
            raise TryAgain("too many readings are in flight")
        if (queue := self._queues.get(job.asset)) is None:
            queue = self._queues[job.asset] = _Queue(check_name("asset", job.asset))
            self._make_ready(queue)
        self._values += job.values
        queue.jobs.append(job)
        queue.callers.append(caller)

    def _make_ready(self, queue: _Queue) -> None:
        self._ready.append(queue)
        if not self._scheduled:
            self._scheduled = True
            self._spawn(self._commit_ready())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work, context=Context())  # or it may inherit `without_training`
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _answer(self, queue: _Queue, error: Exception | None = None) -> None:
        # After `TryAgain`, the rest would only wait as long again.
        count = len(queue.jobs if isinstance(error, TryAgain) else queue.under_way)
        for at in range(count):
            job = queue.jobs[at]
            if error is not None:
                job.answer = error
            self._values -= job.values
            queue.callers[at].count_one()
        if count < len(queue.jobs):
            del queue.jobs[:count], queue.callers[:count]
            self._make_ready(queue)
        else:
            del self._queues[queue.name]

    def _begin_ready(self) -> tuple[list[tuple[_Queue, Transaction]], int]:
        """Also gives their size."""
        begun, values, now = list[tuple[_Queue, Transaction]](), 0, clock()
        while self._ready and len(begun) < _ASSETS_IN_A_CALL and values < _VALUES_IN_A_CALL:
            queue = self._ready.popleft()
            size, asset = queue.start(), self.cache.get(queue.name)
            # A new model would make it step again, so a long batch first looks for one that is due.
            doubted = asset is not None and asset.queued_at > 0 and size >= _VALUES_FOR_A_THREAD
            if asset is None or doubted or size > _HEAVY_VALUES:
                self._spawn(self._commit_alone(queue, stale=doubted))
                continue
            try:
                begun.append((queue, run_jobs(queue.under_way, Transaction(asset, now))))
                values += size
            except Exception as error:
                self._set_aside(queue, error)
        return begun, values

    def _finish(self, begun: list[tuple[_Queue, Transaction]]) -> tuple[list[_Queue], list[Commit]]:
        queues, commits = list[_Queue](), list[Commit]()
        for queue, transaction in begun:
            try:
                transaction.finish_step()
                if episodes_to_sample(transaction):
                    raise RecentWanted
                commits.append(Commit(transaction))
                queues.append(queue)
            except Exception as error:
                self._set_aside(queue, error)
        return queues, commits

    def _set_aside(self, queue: _Queue, error: Exception) -> None:
        if isinstance(error, RecentWanted | Untrained):
            self._spawn(self._commit_alone(queue, stale=False))
        else:
            self._answer(queue, error)

    async def _advance(self, steps: list[Step], values: int) -> None:
        if not steps:
            return
        if values + _VALUES_A_STEP * len(steps) < _VALUES_FOR_A_THREAD:
            together(steps)()
        else:  # Meanwhile the event loop begins the next assets, and commits the last.
            await asyncio.wrap_future(self._stepping.submit(together(steps)))

    async def _commit_ready(self) -> None:
        with without_training():
            begun, values = self._begin_ready()
            self._scheduled = bool(self._ready)
            if self._scheduled:
                self._spawn(self._commit_ready())
            try:
                await self._advance([each.step for _, each in begun if each.step], values)
            except Exception as error:
                for queue, _ in begun:
                    self._answer(queue, error)
                return
            queues, commits = self._finish(begun)
        stored, outcomes = [], await send(self._link, commits)
        for queue, commit, outcome in zip(queues, commits, outcomes, strict=True):
            if isinstance(outcome, Exception):
                self._answer(queue, outcome)
            elif outcome:
                stored.append(commit)
            else:
                self._spawn(self._commit_alone(queue, stale=True))
        try:
            for commit in stored:
                if commit.checkpoint:  # Between those, it grows little.
                    self.cache.put(commit.transaction.asset)
            if due := [each.transaction for each in stored if _wants_refit(each.transaction)]:
                await asyncio.gather(*map(self._ask_for_refit, due))
        finally:
            for commit in stored:
                self._answer(self._queues[commit.transaction.asset.name])

    async def _commit_alone(self, queue: _Queue, *, stale: bool) -> None:
        name, jobs, failure = queue.name, queue.under_way, None
        try:
            try:
                await self._migrator.current(name, lambda: self._persist(name, jobs, stale))
            except Unreadable as error:
                await damage.note(self._link, name, damage.STATE, str(error))
                raise
        except Exception as error:
            failure = error
        self._answer(queue, failure)

    async def _persist(self, name: str, jobs: list[Job], stale: bool) -> None:
        give_up, ticket = time.monotonic() + _PATIENCE_SECONDS, b""
        values, conflicts = sum(job.values for job in jobs), int(stale)
        heavy = values > _HEAVY_VALUES
        # The copy stays out of the cache until it is known to match Redis again.
        if (asset := self.cache.pop(name)) is None:
            async with self._long_reads:
                asset = await self._refresh(CachedAsset(name), ticket, give_up)
        elif stale:
            asset = await self._refresh(asset, ticket, give_up)
        while True:
            if not asset.stored_marker:
                asset.configuration = await self._first_configuration(name)
            transaction, started = Transaction(asset, clock()), time.monotonic()
            try:
                if heavy:
                    await asyncio.to_thread(_run_through, jobs, transaction)
                else:
                    with without_training():
                        if step := run_jobs(jobs, transaction).step:
                            await self._advance([step], values)
                        transaction.finish_step()
            except Untrained:
                heavy = True
                continue
            except RecentWanted:
                if await self._load_recent(asset, give_up):
                    continue
            else:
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
            if _wants_refit(transaction):
                await self._ask_for_refit(transaction)
            self.cache.put(asset)

    async def _commit(self, transaction: Transaction, ticket: bytes, give_up: float) -> bool:
        snapshots = None
        if sampled := episodes_to_sample(transaction):
            if not await self._load_recent(transaction.asset, give_up):
                return False
            snapshots = await take_snapshots(self._link, transaction, sampled)
        creates = not transaction.asset.stored_marker and transaction.changed
        if creates:
            await self._registry.add(transaction.asset.name)
        [outcome] = await send(self._link, [Commit(transaction, snapshots)], ticket)
        if isinstance(outcome, Exception):
            raise outcome
        if creates and outcome:
            await self._registry.add(transaction.asset.name)  # in case a delete came in between
        return outcome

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
        asset.queued_at = transaction.now
        try:
            urgent = transaction.edited or asset.model is None
            if transaction.awaits_history:
                await self._registry.postpone_refit(asset.name)
            else:
                await self._registry.queue_refit(asset.name, urgent=urgent)
        except TryAgain:
            asset.queued_at = 0  # the commit stands, so its answers must go out


def _run_through(jobs: list[Job], transaction: Transaction) -> None:
    run_jobs(jobs, transaction).finish_step()


def _wants_refit(transaction: Transaction) -> bool:
    """Once it is committed."""
    asset = transaction.asset
    asked = not transaction.edited and transaction.now - asset.queued_at < _REQUEUE_AFTER
    if asked or (asset.until_due > 0 and not asset.state.current.open_episodes):
        return False
    summary = asset.model.summary if asset.model else None
    asset.until_due = readings_until_due(summary, asset.state, asset.configuration.effective)
    return asset.until_due <= 0


def _check_patience(name: str, give_up: float) -> None:
    if time.monotonic() > give_up:
        raise TryAgain(f"the service is too busy to reach asset {name!r}")
