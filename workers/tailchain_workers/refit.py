"""The refit worker: takes assets that are due, fits them under a lease, and publishes."""

import asyncio
import time
from contextlib import suppress

import structlog

from tailchain.errors import BadInput, NotFound, TryAgain, Unreadable
from tailchain.monitor.learning.fit import fit
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.schedule import due
from tailchain.monitor.learning.window import Window
from tailchain.monitor.warm import compile_fitting
from tailchain.runtime import repeat
from tailchain.settings.config import Config
from tailchain.store import damage, heartbeat
from tailchain.store.fleet import Fleet
from tailchain.store.overview import Overview
from tailchain.store.redis import keys
from tailchain.store.write.cached import CachedAsset, refreshed
from tailchain.store.write.refits import LEASE_SECONDS, Inputs, Refit
from tailchain.wall_clock import clock
from tailchain_workers.trends import keep_trends

_POLL_SECONDS = 0.05
_SWEEP_SECONDS = 60
_LONGEST_BACKOFF_SECONDS = 300

log = structlog.get_logger()


async def work(config: Config) -> None:
    async with Fleet.open(config) as fleet:
        await asyncio.to_thread(compile_fitting)
        await fleet.refuse_unfit_store()
        await asyncio.gather(
            repeat(lambda: heartbeat.beat(fleet.link), heartbeat.BEAT_SECONDS),
            _keep_sweeping(fleet),
            repeat(lambda: refit_due(fleet), _POLL_SECONDS),
        )


async def _keep_sweeping(fleet: Fleet) -> None:
    with suppress(TryAgain):  # a sweep would migrate them too, but in step with other workers
        await fleet.migrator.migrate_all()
    await repeat(lambda: sweep(fleet), _SWEEP_SECONDS)


async def refit_due(fleet: Fleet) -> None:
    while True:
        until = time.time() + LEASE_SECONDS
        claimed = await fleet.registry.claim(keys.DUE, until, 1)
        if not claimed:
            return
        asset = claimed[0]
        refit = Refit(fleet.link, asset)
        try:
            await fleet.migrator.migrate(asset)
            if not await refit.hold_lease():
                continue
            try:
                futile = await _refit(asset, refit)
                if (await fleet.overview(asset)).trends_due:
                    await keep_trends(asset, refit)
            finally:
                await refit.hold_lease(0)
            await fleet.registry.release(keys.DUE, asset, until)
            if not futile:  # or one asset would keep a worker busy; the sweep tries it again
                await _queue_if_due(fleet, await fleet.overview(asset))
        except (NotFound, Unreadable) as error:
            if isinstance(error, Unreadable):
                await damage.note(fleet.link, asset, damage.STATE, str(error))
            await fleet.registry.release(keys.DUE, asset, until)


async def _refit(asset: str, refit: Refit) -> bool:
    """Returns whether the new model is due at once, on the very state it was fitted to."""
    inputs = await refit.read()
    summary = inputs.previous.summary if inputs.previous else None
    if not due(summary, inputs.state, inputs.settings):
        return False
    started = time.perf_counter()
    try:
        model, window = await refit.under_lease(lambda: _fit(inputs))
    except Exception as error:
        expected = isinstance(error, BadInput)
        reason = str(error) if expected else f"internal error: {error!r}"
        if reason != inputs.fitting.error:
            log.warning("fit failed", asset=asset, error=reason, exc_info=not expected)
        await refit.record_failure(inputs, reason[:500])
        return False
    await refit.publish(inputs, model, window, time.perf_counter() - started, clock())
    return due(model.summary, inputs.state, inputs.settings)


def _fit(inputs: Inputs) -> tuple[Model, Window]:
    return fit(inputs.window(), inputs.state, inputs.settings, inputs.previous)


async def _queue_if_due(fleet: Fleet, overview: Overview) -> None:
    if overview.fit_due:
        failures = min(overview.fitting.failures_in_a_row, 16)
        backoff = min(2**failures - 1, _LONGEST_BACKOFF_SECONDS)
        await fleet.registry.queue_refit(overview.name, delay=backoff)


async def sweep(fleet: Fleet) -> None:
    """The queue is only a hint: a process may have died between a commit and its entry."""
    async for overview in fleet.overviews():
        if isinstance(overview, Overview):
            await _queue_if_due(fleet, overview)
            if overview.trends_due and not overview.fit_due:
                await fleet.registry.queue_refit(overview.name)
        else:  # a load clears the note of damage that a later commit has written over
            with suppress(Unreadable):
                await refreshed(fleet.bulk, CachedAsset(overview.name), b"")
