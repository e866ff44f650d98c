"""Trends through Redis and the worker."""

import pytest

from tailchain.monitor import actions
from tailchain.store import transfer
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tailchain.store.trends import read_trends
from tailchain_workers.refit import refit_due, sweep
from tests.store.steps import in_loop, take
from tests.trends.fans import CONTEXT, fan, ramp, watched

SETTINGS = {"context": CONTEXT, "window_rows": 512, "frozen": True, "limits": {"vibration": 4.0}}
HISTORY, LIVE = fan(0, 20), fan(20, 60.3, period=1200, vibration=ramp(20, 0.025))


async def load(fleet, history=HISTORY):
    await fleet.run("a", lambda transaction: transaction.load_history(history), creates=True)
    await refit_due(fleet)


async def rows(fleet, asset="a"):
    return (await read_trends(fleet, asset))[0].rows("a")


@in_loop
async def test_the_service_keeps_what_replay_does_across_restarts(config, admin):
    config = config.model_copy(update=SETTINGS)
    async with Fleet.open(config) as fleet:
        await load(fleet)
    for part in (LIVE[:1000], LIVE[1000:1001], LIVE[1001:1002], LIVE[1002:]):
        async with Fleet.open(config) as fleet:
            await take(fleet, part)
            await sweep(fleet)
            await refit_due(fleet)
    replayed = watched(HISTORY, LIVE, **SETTINGS).trends()
    async with Fleet.open(config) as fleet:
        assert await rows(fleet) == replayed.rows("a")
        overview = await fleet.overview("a")
        assert (overview.trends_due, overview.fitting.total) == (False, 1)
        assert admin.llen(keys.of("a").window) == 1
        ahead = overview.trends.leading.days_to_limit
        assert ahead.likely == pytest.approx(replayed.outlook[0].days_to_limit.likely, abs=2)

        exported = transfer.parse_export(await transfer.export_asset(fleet, "a"))
        for name, sibling in (("moved", False), ("twin", True)):
            await transfer.import_asset(fleet, name, exported, sibling=sibling, note="")
        await refit_due(fleet)
        assert len(await rows(fleet, "moved")) == len(await rows(fleet))
        assert await rows(fleet, "twin") == []


@in_loop
async def test_a_damaged_summary_is_written_again(config, admin):
    async with Fleet.open(config) as fleet:
        await load(fleet)
        whole = (await fleet.overview("a")).trends
        admin.hset(keys.of("a").record, "trends", b"nonsense")
        assert (await fleet.overview("a")).trends.leading is None
        await sweep(fleet)
        await refit_due(fleet)
        assert whole.leading
        assert (await fleet.overview("a")).trends == whole


@in_loop
async def test_an_undone_history_takes_its_days_with_it(config):
    async with Fleet.open(config) as fleet:
        await load(fleet)
        before = [row.day for row in await rows(fleet)]
        await load(fleet, fan(30, 40, vibration=5))
        assert len(await rows(fleet)) > len(before)
        await fleet.run("a", lambda transaction: transaction.act(actions.Undo()))
        assert [row.day for row in await rows(fleet)] == before
