"""Assets that the first release stored, opened in place."""

import asyncio
import json
import subprocess
import sys

import msgspec
import numpy as np
import pytest
import redis

from tailchain.errors import Unreadable
from tailchain.monitor.learning.window import Window
from tailchain.monitor.results import Status
from tailchain.settings.config import Config
from tailchain.store.fleet import Fleet
from tailchain.store.operating import configure
from tailchain.store.redis import keys
from tailchain.store.schema.codec import decode, encode, seal
from tailchain.store.schema.formats import FORMAT, STAMP
from tailchain.store.schema.migrations import format_1
from tailchain.store.schema.migrations.chain import migrated_asset
from tailchain.store.schema.record import Checkpoint, Configuration
from tailchain.store.schema.stored import StoredAsset
from tailchain.store.transfer import export_asset, parse_export
from tailchain.store.write.whole import read_whole, write_whole
from tailchain_workers.refit import refit_due, sweep
from tests.service import clean_env, eventually, running_cluster
from tests.store.steps import in_loop, readings, take, total
from tests.stored.fixtures import HERE, assets_in, got, plain, put

PUMP = assets_in(HERE / "format-1")["pump"]
KNOWN = json.loads((HERE / "format-1" / "known.json").read_text())
STATUS = KNOWN["answers"]["statuses"]["pump"]


def pump_with(window=PUMP.window, **fields):
    return StoredAsset.of(PUMP.fields() | fields, PUMP.recent, window)


def current_with(**changes):
    return seal(msgspec.msgpack.encode(plain(PUMP.fields()["current"]) | changes))


def as_stored(stored):
    return stored.fields(), stored.recent, stored.window


async def assert_carries_on(fleet, name):
    rows = (await take(fleet, readings(5, KNOWN["sent"], vibration=25), name)).rows
    assert rows["alarm"].all()
    assert (rows["status"] == Status.scored).all()
    assert (rows["model_version"] == STATUS["model_version"]).all()
    assert await total(fleet, name) == STATUS["readings_total"] + 5


@in_loop
async def test_whatever_first_wants_an_asset_migrates_it(config, admin):
    for name in ("sent", "shown", "exported"):
        put(admin, name, PUMP)
    async with Fleet.open(config) as fleet:
        await assert_carries_on(fleet, "sent")
        assert (await fleet.overview("shown")).state.current.episode.acknowledged
        assert parse_export(await export_asset(fleet, "exported")).state.current.episode
        await fleet.check_format()
    assert int(admin.hget(keys.SERVICE, "format")) == FORMAT


def test_the_readings_since_the_checkpoint_are_folded_in():
    before = decode(PUMP.fields()["checkpoint"], format_1.Checkpoint)
    after = decode(migrated_asset("a", PUMP).fields()["checkpoint"], Checkpoint)
    last_values = list(KNOWN["last_rows"][-1]["values"].values())
    assert before["trends"]["last"][0].tolist() != last_values
    assert after.trackers["last"][0].tolist() == last_values
    assert after.version == format_1.read_marker(PUMP.recent[-1]).version


@pytest.mark.parametrize("frozen", [True, False])
def test_a_frozen_asset_learns_nothing_that_its_model_had_not_seen(frozen):
    window = decode(PUMP.window[0], format_1.Window)
    summary = decode(PUMP.fields()["summary"], format_1.Summary) | {"seq": 200}
    unseen = (window["seqs"] >= summary["seq"])[:, None]
    other = encode(window | {"values": window["values"] + 0.1 * unseen})
    fields = {"current": current_with(frozen=frozen), "summary": encode(summary)}
    one, two = (
        migrated_asset("a", pump_with([chunk], **fields)) for chunk in (PUMP.window[0], other)
    )
    assert (one.fields()["model"] == two.fields()["model"]) == frozen
    assert np.array_equal(decode(one.window[0], Window).seqs, window["seqs"])


@in_loop
async def test_an_asset_that_is_relearning_gets_no_model(config, admin):
    rules = plain(PUMP.fields()["current"])["rules"]
    rules["start"] = int(format_1.read_marker(PUMP.recent[-1]).live["seq"][0])
    rules |= {"history_rows": 0, "baseline": []}
    put(admin, "a", pump_with(current=current_with(rules=rules)))
    async with Fleet.open(config) as fleet:
        assert not (await fleet.overview("a")).lost_model
        assert (await take(fleet, readings(1, KNOWN["sent"]))).rows["status"] == Status.warming_up


@in_loop
async def test_a_fit_that_fails_leaves_a_lost_model_for_the_worker(config, admin):
    settings = json.loads(PUMP.fields()["settings"])
    settings["effective"]["ignore"] = STATUS["sensors"]
    put(admin, "a", pump_with(settings=json.dumps(settings).encode()))
    async with Fleet.open(config) as fleet:
        assert "no sensor is left" in (await fleet.overview("a")).lost_model
        assert (await take(fleet, readings(1, KNOWN["sent"]))).rows["alarm"]
        await configure(fleet, "a", {"ignore": []}, "")
        await sweep(fleet)
        await refit_due(fleet)
        assert (await fleet.overview("a")).summary.version == STATUS["model_version"] + 1


@in_loop
async def test_a_damaged_asset_is_left_untouched_and_holds_up_no_other(config, admin):
    damaged = pump_with(ledger=b"x")
    put(admin, "a", damaged)
    put(admin, "b", pump_with(model=b"x", **{"snapshot:2": b"x"}))
    async with Fleet.open(config) as fleet:
        await fleet.migrator.migrate_all()
        with pytest.raises(Unreadable, match="damaged"):
            await take(fleet, readings(1))
        await assert_carries_on(fleet, "b")
    assert got(admin, "a") == as_stored(damaged)


@in_loop
async def test_a_slow_migration_cannot_undo_what_came_after_a_quick_one(config, admin):
    put(admin, "a", PUMP)
    async with Fleet.open(config) as slow, Fleet.open(config) as quick:
        old = await read_whole(slow.link, "a")
        await assert_carries_on(quick, "a")
        assert not await write_whole(slow.link, "a", migrated_asset("a", old), over=old)
        assert await total(slow) == STATUS["readings_total"] + 5


@in_loop
async def test_a_kill_leaves_each_asset_whole_on_a_cluster(tmp_path):
    names = [f"pump-{number}" for number in range(24)]

    def migrated():
        return [name for name in names if admin.hget(keys.of(name).record, "format") == STAMP]

    with running_cluster(tmp_path) as servers:
        admin = redis.RedisCluster.from_url(servers[0].url)
        for name in names:
            put(admin, name, PUMP)
        command = [sys.executable, "-m", "tailchain", "worker", "--redis-url", servers[0].url]
        with subprocess.Popen(command, env=clean_env()) as worker:
            try:
                eventually(migrated, 240)
            finally:
                worker.kill()
        left = set(names) - set(migrated())
        assert left
        assert all(got(admin, name) == as_stored(PUMP) for name in left)
        config = Config(redis_url=servers[0].url)
        async with Fleet.open(config) as one, Fleet.open(config) as two:
            await asyncio.gather(one.migrator.migrate_all(), two.migrator.migrate_all())
            assert migrated() == names
            for name in names:
                await assert_carries_on(one, name)
        admin.close()


@pytest.mark.parametrize(("own", "days"), [({}, 400), ({"window_seconds": 14 * 86400}, 14)])
def test_the_window_gets_the_new_default_unless_it_was_set(own, days):
    old = json.loads(PUMP.fields()["settings"])
    assert old["effective"]["window_seconds"] == 14 * 86400
    stored = pump_with(settings=json.dumps(old | {"own": old["own"] | own}).encode())
    new = Configuration.model_validate_json(migrated_asset("a", stored).fields()["settings"])
    assert new.effective.window_seconds == days * 86400
