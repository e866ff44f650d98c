"""Line protocol, remote write and MQTT, for an asset that cannot be read."""

import json

import pytest

from tailchain.errors import TryAgain
from tailchain.ingest.formats.line_protocol import decode_lines
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tailchain.store.write import parking
from tailchain.store.write.pieces import store_parked, store_pieces
from tests.service import eventually, running_service
from tests.store.steps import FUTURE, in_loop, total


def lines(assets, first, count):
    times = range(first, first + count)
    return "\n".join(f"m,asset={a} x={n},y=1 {FUTURE + n}" for a in assets for n in times).encode()


async def send(fleet, config, assets, first, count=5):
    decoded = decode_lines(lines(assets, first, count), "s", config.mapping, 0)
    return await store_pieces(fleet, decoded, "line protocol", config.mapping)


def make_unreadable(admin, asset):
    """Gives what undoes it."""
    record = keys.of(asset).record
    stamp = admin.hget(record, "format")
    admin.hset(record, "format", "99:0")
    return lambda: admin.hset(record, "format", stamp)


@pytest.fixture
def config(config, admin):
    """Assets a and b have five readings each."""

    @in_loop
    async def fill():
        async with Fleet.open(config) as fleet:
            await send(fleet, config, "ab", 0)

    fill()
    return config


@in_loop
async def test_parked_pieces_outlive_the_process_and_keep_their_order(config, admin):
    mend = make_unreadable(admin, "a")
    async with Fleet.open(config) as fleet:
        for first in range(5, 255):
            assert not await send(fleet, config, "ab", first, 1)
        await store_parked(fleet, config.mapping)
        assert await total(fleet, "b") == 255
    mend()
    async with Fleet.open(config) as fleet:
        await fleet.parking.hasten("a")
        await send(fleet, config, "ab", 255)
        assert await total(fleet) == 5
        await store_parked(fleet, config.mapping)
        await send(fleet, config, "ab", 260)
        (*_, parked), (*_, direct) = await fleet.recent("a"), await fleet.recent("b")
        assert parked.values[:, 0].tolist() == list(range(265))
        assert parked.results.tobytes() == direct.results.tobytes()
    assert not admin.exists(keys.PARKED, keys.of("a").parked)


@in_loop
async def test_only_so_many_assets_park_and_a_delete_frees_the_place(config, admin, monkeypatch):
    monkeypatch.setattr(parking, "MOST_ASSETS", 1)
    for asset in "ab":
        make_unreadable(admin, asset)
    async with Fleet.open(config) as fleet:
        assert not await send(fleet, config, "a", 5)
        assert await send(fleet, config, "abc", 10) == ["b"]
        assert (await fleet.unattributed_rejections())[0] == await total(fleet, "c") == 5
        await fleet.delete("a")
        await store_parked(fleet, config.mapping)
        assert await fleet.registry.names() == ["b", "c"]
        assert not await send(fleet, config, "b", 10)


@in_loop
async def test_a_sender_that_cannot_be_refused_gets_more_room_and_then_waits(
    config, admin, monkeypatch
):
    def store():
        return store_pieces(fleet, decoded, "MQTT", config.mapping, refusable=False)

    monkeypatch.setattr(parking, "MOST_BYTES", 0)
    monkeypatch.setattr(parking, "SHARED_BYTES", 1000)
    mend = make_unreadable(admin, "a")
    async with Fleet.open(config) as fleet:
        decoded = decode_lines(lines("ab", 5, 5), "s", config.mapping, 0)
        assert not await store()
        decoded = decode_lines(lines("ab", 10, 90), "s", config.mapping, 0)
        with pytest.raises(TryAgain, match="asset 'a'"):
            await store()
        assert await total(fleet, "b") == 100
        mend()
        await store_parked(fleet, config.mapping)
        assert not await store()
        assert await total(fleet) == await total(fleet, "b") == 100


@in_loop
async def test_a_damaged_entry_is_counted_and_holds_up_no_other(config, admin):
    mend = make_unreadable(admin, "a")
    async with Fleet.open(config) as fleet:
        for first in (5, 10):
            await send(fleet, config, "a", first)
        admin.lset(keys.of("a").parked, 0, admin.lindex(keys.of("a").parked, 0)[:-1])
        mend()
        await store_parked(fleet, config.mapping)
        assert await total(fleet) == 10
        assert "damaged" in (await fleet.overview("a")).rejections[0].reason


def test_the_service_acknowledges_only_what_a_restore_will_bring_in(tmp_path):
    def write(first, count):
        return service.http.post("/write?precision=s", content=lines("ab", first, count))

    def command(*arguments):
        service.cli(*arguments, "--data-dir", service.data_dir).check_returncode()

    with running_service(tmp_path, "--workers", 0) as service, service.redis() as admin:
        write(0, 5).raise_for_status()
        command("backup", tmp_path / "backup")
        admin.rpush(keys.of("a").recent, b"torn", b"torn")
        acknowledged, batch = 5, 40_000
        while (reply := write(acknowledged, batch)).status_code == 204:
            acknowledged += batch
            assert acknowledged * 24 < parking.MOST_BYTES
        assert acknowledged > batch
        assert reply.status_code == 409
        assert "'a'" in json.dumps(reply.json())
        assert service.status("b")["readings_total"] == acknowledged + batch

        command("restore", tmp_path / "backup", "--asset", "a", "--replace")
        eventually(lambda: service.status("a")["readings_total"] == acknowledged)
