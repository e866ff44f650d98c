"""Stored data that is damaged, or newer than this release."""

import asyncio

import numpy as np
import pytest

from tailchain.api.status import DamagedStatus, status_of
from tailchain.errors import UnfitStore, Unreadable
from tailchain.monitor.results import Status
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tailchain.store.schema.formats import FORMAT
from tailchain_workers.refit import refit_due, sweep
from tests.store.steps import commission, in_loop, readings, take, total

ITS = keys.of("a")


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def flip_field(field):
    return lambda admin: admin.hset(ITS.record, field, flipped(admin.hget(ITS.record, field)))


def flip_element(key, index):
    return lambda admin: admin.lset(key, index, flipped(admin.lindex(key, index)))


def contents(admin):
    return [admin.hgetall(ITS.record), *(admin.dump(key) for key in ITS[1:])]


def writes(admin):
    return admin.info("persistence")["rdb_changes_since_last_save"]


async def errors(fleet, config):
    """The error in each asset's status, or None."""
    statuses = [status_of(each, config.mapping, 0) async for each in fleet.overviews()]
    return [each.error if isinstance(each, DamagedStatus) else None for each in statuses]


@pytest.mark.parametrize(
    "damage",
    [
        *map(flip_field, ("current", "archive", "checkpoint", "receipts", "fitting")),
        flip_element(ITS.recent, 0),
        flip_element(ITS.recent, -1),
        lambda admin: admin.hset(ITS.record, "settings", "{"),
        lambda admin: admin.delete(ITS.recent),
        lambda admin: admin.delete(ITS.record),
        *(lambda admin, key=key: admin.set(key, "x") for key in (ITS.record, ITS.window)),
    ],
)
@in_loop
async def test_damage_is_reported_and_harms_no_other_asset(config, admin, damage):
    async with Fleet.open(config) as fleet:
        await take(fleet, readings(5))
    damage(admin)
    async with Fleet.open(config) as fleet:
        bad, good = await asyncio.gather(
            take(fleet, readings(1, 5)), take(fleet, readings(1), "b"), return_exceptions=True
        )
        assert isinstance(bad, Unreadable)
        assert len(good) == 1
        await sweep(fleet)
        of_bad, of_good = await errors(fleet, config)
        assert "damaged" in of_bad
        assert of_good is None
        await fleet.delete("a")
        assert len(await take(fleet, readings(1))) == 1


@in_loop
async def test_a_report_of_damage_ends_with_the_damage(config, admin):
    async with Fleet.open(config) as warm, Fleet.open(config) as cold:
        await take(warm, readings(5))
        flip_field("checkpoint")(admin)
        with pytest.raises(Unreadable):
            await take(cold, readings(1, 5))
        await take(warm, readings(300, 5))  # which writes a new checkpoint
        await sweep(warm)
        assert await errors(warm, config) == [None]


@pytest.mark.parametrize(
    "damage", [flip_field("model"), lambda admin: admin.hdel(ITS.record, "model")]
)
@in_loop
async def test_a_damaged_model_is_reported_and_refitted(config, admin, damage):
    config = config.model_copy(update={"frozen": True})
    async with Fleet.open(config) as fleet:
        await commission(fleet)
        await take(fleet, readings(50, 1000, flow=25))
    damage(admin)
    async with Fleet.open(config) as fleet:
        unscored = (await take(fleet, readings(400, 1050, flow=25))).rows
        assert np.isnan(unscored["p_value"]).all()
        assert unscored["alarm"].all()
        assert "stored model" in (await errors(fleet, config))[0]

        await refit_due(fleet)
        assert await errors(fleet, config) == [None]
        again = (await take(fleet, readings(50, 1450, flow=25))).rows
        assert (again["model_version"] == 2).all()
        assert again["alarm"].all()
        assert not (await take(fleet, readings(200, 1500))).rows["alarm"][-1]
        assert await total(fleet) == 700


@in_loop
async def test_a_damaged_window_fails_the_fit_and_the_old_model_serves(config, admin):
    async with Fleet.open(config) as fleet:
        await commission(fleet)
        flip_element(ITS.window, 0)(admin)
        await take(fleet, readings(500, 1000))
        await refit_due(fleet)
        assert "window is damaged" in (await fleet.overview("a")).fitting.error
        assert (await take(fleet, readings(1, 1500))).rows["status"] == Status.scored


@in_loop
async def test_damage_to_snapshots_or_rejections_is_written_over(config, admin):
    async with Fleet.open(config) as fleet:
        await commission(fleet)
        await take(fleet, readings(50, 1000, flow=25))
        admin.hset(ITS.record, mapping=dict.fromkeys(("snapshot:1", "rejections"), "x"))
        assert not (await take(fleet, readings(200, 1050))).rows["alarm"][-1]
        await fleet.reject("a", "rest", ["a reason"])
        assert [each.reason for each in (await fleet.overview("a")).rejections] == ["a reason"]


@pytest.mark.parametrize(
    ("stamp", "words"),
    [("99:0", "format 99"), ("1:0", "another layout"), (f"{FORMAT}:0", "another layout")],
)
@in_loop
async def test_an_asset_in_another_format_is_refused_untouched(config, admin, stamp, words):
    async with Fleet.open(config) as fleet:
        await take(fleet, readings(400))
    admin.hset(ITS.record, "format", stamp)
    before = contents(admin)
    async with Fleet.open(config) as fleet:
        with pytest.raises(Unreadable, match=words):
            await take(fleet, readings(1, 400))
        await fleet.reject("a", "rest", ["a reason"])
        await refit_due(fleet)
        assert words in (await errors(fleet, config))[0]
    assert contents(admin) == before


@in_loop
async def test_a_newer_store_is_refused_untouched(config, admin):
    admin.hset(keys.SERVICE, "format", FORMAT + 1)
    before = writes(admin)
    async with Fleet.open(config) as fleet:
        for attempt in (
            take(fleet, readings(1)),
            fleet.reject(None, "rest", ["a reason"]),
            fleet.groups.change("pumps", {"k": 3}),
            fleet.refuse_unfit_store(),
            refit_due(fleet),
        ):
            with pytest.raises(UnfitStore, match="upgrade Tailchain"):
                await attempt
    assert writes(admin) == before


@in_loop
async def test_the_list_of_assets_mends_itself(config, admin):
    async with Fleet.open(config) as fleet:
        await take(fleet, readings(1))
        admin.smove(keys.ASSETS, "elsewhere", "a")
        admin.sadd(keys.ASSETS, "never-created")
        await fleet.mend_index()
        assert await fleet.registry.names() == ["a"]
