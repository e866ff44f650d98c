"""Several processes' view of one store, played by several `Fleet` objects."""

import asyncio
import gc
import time
import tracemalloc

import numpy as np
import pytest

from tailchain.errors import NotFound, TooLarge, TryAgain
from tailchain.limits import MAX_VALUES_IN_FLIGHT
from tailchain.monitor import actions
from tailchain.monitor.learning.fit import fit
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.replay import Replay
from tailchain.monitor.results import Status
from tailchain.monitor.settings import AssetSettings
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tailchain.store.schema.recent import HORIZON_ROWS
from tailchain.store.write.refits import Refit
from tailchain_workers.refit import refit_due
from tests.machine import SENSORS, season, table
from tests.store.steps import FUTURE, commission, in_loop, readings, take, total


@in_loop
async def test_replicas_and_restarts_give_the_results_of_one_process(config):
    config = config.model_copy(update={"frozen": True})
    forgetful = config.model_copy(update={"cache_megabytes": 0})
    values = np.vstack([table(900, 1000), table(80, 1900, flow=20), table(900, 1980)])
    values[300:320, 1] = np.nan
    stream = Readings(SENSORS, readings(len(values), 1000).times, values)
    async with Fleet.open(config) as one, Fleet.open(config) as two, Fleet.open(forgetful) as cold:
        await commission(one, "whole")
        await commission(one)
        await commission(cold, "other")
        expected = (await take(one, stream, "whole")).rows
        random, found, row = np.random.default_rng(0), [], 0
        while row < len(stream):
            size = random.choice([1, 1, 1, 2, 7, 40])
            fleet = random.choice([one, two, cold])
            found.append((await take(fleet, stream[row : row + size])).rows)
            await cold.run("other", lambda transaction: None)  # pushes the asset out of its cache
            row += size
    assert expected["alarm"].any()
    assert np.concatenate(found).tobytes() == expected.tobytes()


@in_loop
async def test_an_asset_reloaded_for_every_batch_gives_the_results_of_one_in_memory(config):
    """Over weeks, so that the averaged residuals, the record and a standing change all count."""
    seconds, values = season(70)
    whole = Readings(SENSORS, (FUTURE + seconds) * SECOND, values)
    history, stream, replay = whole[:5000], whole[5000:], Replay(AssetSettings())
    replay.load_history(history)
    expected = np.concatenate([each.rows for each in replay.run(stream)])
    assert any(each.standing for each in replay.episodes)
    async with Fleet.open(config.model_copy(update={"cache_megabytes": 0})) as fleet:
        await commission(fleet, "other")
        await fleet.run("a", lambda transaction: transaction.load_history(history), creates=True)
        random, found, row = np.random.default_rng(0), [], 0
        while row < len(stream):
            await refit_due(fleet)
            size = min(random.choice([1, 7, 40]), (await fleet.overview("a")).readings_until_due)
            found.append((await take(fleet, stream[row : row + size])).rows)
            await fleet.run("other", lambda transaction: None)  # pushes the asset out of the cache
            row += size
    assert np.concatenate(found).tobytes() == expected.tobytes()


@in_loop
async def test_one_replica_knows_what_another_took(config):
    async with Fleet.open(config) as one, Fleet.open(config) as two:
        await take(two, readings(1))
        await take(one, readings(5, 1))
        assert ((await take(two, readings(6))).rows["status"] == Status.duplicate).all()
        await one.delete("a")
        assert ((await take(two, readings(6))).rows["status"] == Status.warming_up).all()
        assert await total(one) == 6


@in_loop
async def test_a_slow_writer_is_not_starved_by_quick_ones(config):
    async def quick(fleet, first):
        sent = 0
        while not done.is_set():
            await take(fleet, Readings(SENSORS, np.array([first + sent]), table(1)))
            sent += 1
        return sent

    done = asyncio.Event()
    async with Fleet.open(config) as one, Fleet.open(config) as two, Fleet.open(config) as slow:
        await commission(slow)
        others = asyncio.gather(quick(one, 0), quick(two, 10**9))
        try:
            for batch in range(3):
                await take(slow, readings(15_000, 1000 + 15_000 * batch))
        finally:
            done.set()
        sent = await others
        assert min(sent) > 0
        assert await total(slow) == 45_000 + sum(sent)


@in_loop
async def test_the_recent_list_is_bounded_and_little_is_logged(config, admin):
    names = tuple(f"sensor_{number}" for number in range(16))
    values = np.random.default_rng(0).normal(size=(3000, 16))
    stream = Readings(names, readings(3000).times, values)
    async with Fleet.open(config.model_copy(update={"frozen": True})) as fleet:
        await fleet.run(
            "pump-0001", lambda transaction: transaction.load_history(stream[:1000]), creates=True
        )
        await refit_due(fleet)
        before = admin.info("persistence")["aof_current_size"]
        for row in range(1000, 3000):
            await take(fleet, stream[row : row + 1], "pump-0001")
    assert (admin.info("persistence")["aof_current_size"] - before) / 2000 < 500
    assert HORIZON_ROWS <= admin.llen(keys.of("pump-0001").recent) / 2 <= HORIZON_ROWS + 128


@in_loop
async def test_the_window_is_bounded_with_no_worker(config, admin, monkeypatch):
    monkeypatch.setattr("tailchain.store.write.transaction._MOST_HOURS", 1)
    async with Fleet.open(config.model_copy(update={"window_rows": 256})) as fleet:
        sizes = []
        for batch in range(60):
            await take(fleet, readings(500, 500 * batch))
            sizes.append(admin.llen(keys.of("a").window))
        assert sizes[-1] == sizes[-15]
        with pytest.raises(TryAgain, match="worker"):
            await fleet.run("a", lambda transaction: transaction.load_history(readings(50)))
        await refit_due(fleet)
        assert await fleet.run("a", lambda transaction: transaction.load_history(readings(50)))


@in_loop
async def test_a_lease_on_a_deleted_asset_is_no_asset(config):
    async with Fleet.open(config) as fleet:
        await commission(fleet)
        await fleet.delete("a")
        assert await Refit(fleet.link, "a").hold_lease()
        with pytest.raises(NotFound):
            await fleet.delete("a")


@pytest.mark.parametrize("meanwhile", ["readings", "freeze", "recreated", "lease lost"])
@in_loop
async def test_a_fit_is_published_only_if_nothing_has_voided_it(config, admin, meanwhile):
    async with Fleet.open(config) as fleet:
        await commission(fleet)
        refit = Refit(fleet.link, "a")
        assert await refit.hold_lease()
        assert not await Refit(fleet.link, "a").hold_lease()
        inputs = await refit.read()
        fitted = fit(inputs.window(), inputs.state, inputs.settings, inputs.previous)
        if meanwhile == "readings":
            await take(fleet, readings(50, 1000))
        elif meanwhile == "freeze":
            await fleet.run("a", lambda transaction: transaction.act(actions.Freeze()))
        elif meanwhile == "recreated":
            await fleet.delete("a")
            await commission(fleet)
            assert await refit.hold_lease()
        else:
            admin.delete(keys.of("a").lease)
        assert await refit.publish(inputs, *fitted, 0.1, 0) == (meanwhile == "readings")
        result = await take(fleet, readings(1, 1050))
        assert result.rows["model_version"][0] == 1 + (meanwhile == "readings")
        if meanwhile == "readings":
            assert (await refit.read()).window().seqs.max() >= 1049


@in_loop
async def test_a_full_redis_refuses_whole_commits_and_still_reads_and_deletes(config, admin):
    async with Fleet.open(config) as fleet:
        await take(fleet, readings(5))
        await take(fleet, readings(5), "spare")
        admin.config_set("maxmemory", 1)
        try:
            with pytest.raises(TryAgain, match="out of memory"):
                await take(fleet, readings(5, 5))
            assert await total(fleet) == 5
            assert len((await fleet.recent("a"))[-1]) == 5
            await fleet.delete("spare")
            assert await fleet.registry.names() == ["a"]
        finally:
            admin.config_set("maxmemory", 0)
        admin.script_flush()
        await take(fleet, readings(10))
        assert await total(fleet) == 10


@in_loop
async def test_the_cache_holds_about_what_it_is_allowed(config):
    megabytes, holed = 2, readings(40, 1000)
    holed.values[:, 0] = np.nan  # so that each model gains a partial detector

    async def visit(fleet, asset):
        await take(fleet, holed, asset)
        await fleet.recent(asset)

    async with Fleet.open(config.model_copy(update={"cache_megabytes": megabytes})) as fleet:
        for number in range(41):
            await commission(fleet, str(number))
        await visit(fleet, "40")
        tracemalloc.start()
        try:
            for number in range(40):
                await visit(fleet, str(number))
            gc.collect()
            held = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
    assert 0.4 < held / (megabytes * 2**20) < 1.5


@in_loop
async def test_decoded_readings_in_flight_are_bounded(config):
    async with Fleet.open(config) as fleet:
        size = MAX_VALUES_IN_FLIGHT // 2
        jobs = [fleet.run(name, lambda transaction: 1, creates=True, values=size) for name in "abc"]
        *taken, refused = await asyncio.gather(*jobs, return_exceptions=True)
        assert taken == [1, 1]
        assert isinstance(refused, TryAgain)
        assert await fleet.run("c", lambda transaction: 1, creates=True, values=4 * size)


@in_loop
async def test_a_job_longer_than_the_patience_for_waiting_is_still_done(config, monkeypatch):
    def slow(transaction):
        time.sleep(1.1 * (transaction.state.live["readings"][0] == 5))
        return transaction.state.live["readings"][0]

    async with Fleet.open(config) as fleet, Fleet.open(config) as other:
        await take(fleet, readings(5))
        await take(other, readings(1, 5))  # so the first run meets a conflict
        monkeypatch.setattr("tailchain.store.write.writer._PATIENCE_SECONDS", 1)
        assert await fleet.run("a", slow) == 6


@in_loop
async def test_the_fleet_has_a_largest_size(config):
    async with Fleet.open(config.model_copy(update={"max_assets": 1})) as fleet:
        await take(fleet, readings(1))
        with pytest.raises(TooLarge, match="max_assets"):
            await take(fleet, readings(1), "b")
        await fleet.delete("a")
        await take(fleet, readings(1), "b")
        assert await fleet.registry.names() == ["b"]
