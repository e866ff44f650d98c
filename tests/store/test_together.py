"""Many assets in one request: stepped and committed together, and each atomic on its own."""

import threading
from urllib.parse import urlsplit

import numpy as np
import pytest

from tailchain.errors import TryAgain, Unreadable
from tailchain.ingest.formats.line_protocol import decode_lines
from tailchain.monitor.identity import identify
from tailchain.monitor.learning import model
from tailchain.settings.config import Config
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tailchain.store.write.jobs import Job
from tailchain.store.write.pieces import store_pieces
from tailchain.wall_clock import clock
from tests.faults.lossy import lossy_relay
from tests.service import running_cluster
from tests.store.steps import commission, in_loop, readings, take, total

ASSETS = [f"unit-{number}" for number in range(70)]  # more than one call takes


async def take_together(fleet, batch, assets=ASSETS):
    def work(transaction):
        return transaction.take(batch, identify(batch))

    jobs = [Job(asset, work, creates=True) for asset in assets]
    await fleet.assemble(jobs)
    return {job.asset: job.answer() if callable(job.answer) else job.answer for job in jobs}


async def assert_trouble_stops_no_other(config):
    async with Fleet.open(config) as fleet, Fleet.open(config) as other:
        await take_together(fleet, readings(5))
        await take(other, readings(2, 5), "unit-3")
        await other.link.call("SET", keys.of("unit-9").window, "of the wrong type")
        recent = keys.of("unit-9").recent
        before = await other.link.call("LLEN", recent)
        answers = await take_together(fleet, readings(4, 5))
        assert isinstance(answers.pop("unit-9"), Unreadable)
        assert await other.link.call("LLEN", recent) == before
        assert answers["unit-3"].rows["status"].tolist() == [3, 3, 1, 1]  # two were duplicates
        assert {await total(other, asset) for asset in answers} == {9}


@in_loop
async def test_a_conflict_or_damage_in_one_asset_stops_no_other(config):
    await assert_trouble_stops_no_other(config)


@in_loop
async def test_the_same_holds_on_a_cluster(tmp_path):
    with running_cluster(tmp_path) as servers:
        await assert_trouble_stops_no_other(Config(redis_url=servers[0].url))


@pytest.fixture
def relay(redis_url):
    with lossy_relay(urlsplit(redis_url).port) as relay:
        yield relay


@pytest.mark.parametrize("timed", [True, False])
@in_loop
async def test_pieces_count_once_when_the_reply_to_their_commit_is_lost(config, relay, timed):
    def pieces(first):
        stamps = {n: n if timed else "" for n in (first, first + 1)}
        lines = [f"m,asset={a} x={n} {stamps[n]}".strip() for n in stamps for a in "ab"]
        return decode_lines("\n".join(lines).encode(), "h", config.mapping, clock())

    async with Fleet.open(Config(redis_url=relay.url)) as fleet:
        await store_pieces(fleet, pieces(1), "MQTT", config.mapping)
        relay.to_lose.release()
        with pytest.raises(TryAgain):
            await store_pieces(fleet, decoded := pieces(3), "MQTT", config.mapping)
        await store_pieces(fleet, decoded, "MQTT", config.mapping)
        for asset in "ab":
            assert (await fleet.recent(asset))[2].values[:, 0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("count", [3, 20], ids=["on the loop", "on a thread"])
@in_loop
async def test_assets_share_calls_and_get_the_results_of_one_alone(config, admin, count):
    together, stream = ASSETS[:count], readings(60, 1000)
    stream.values[8, 2], stream.values[17] = np.nan, 10
    stream.values[30:45, 1] += 20
    async with Fleet.open(config.model_copy(update={"frozen": True})) as fleet:
        for asset in (*together, "alone"):
            await commission(fleet, asset)
        expected = (await take(fleet, stream, "alone")).rows
        found = [
            await take_together(fleet, stream[at : at + 5], together) for at in range(0, 60, 5)
        ]
        admin.config_resetstat()
        await take_together(fleet, readings(1, 1060), together)
        assert admin.info("commandstats")["cmdstat_evalsha"]["calls"] == 1
    assert expected["alarm"].any()
    for asset in together:
        assert np.concatenate([each[asset].rows for each in found]).tobytes() == expected.tobytes()


@pytest.mark.parametrize("context", [(), ("pressure",)])
@in_loop
async def test_no_detector_is_trained_on_the_event_loop(config, monkeypatch, context):
    def train(*arguments, train=model.train):
        threads.append(threading.current_thread())
        return train(*arguments)

    threads, holed = [], readings(40, 1000)
    holed.values[:, 0] = np.nan
    async with Fleet.open(config.model_copy(update={"context": context})) as fleet:
        await commission(fleet)
        monkeypatch.setattr(model, "train", train)
        for row in range(len(holed)):
            assert (await take(fleet, holed[row : row + 1])).rows["model_version"] == 1
        assert await total(fleet) == len(holed)
    assert len(threads) == 1 + len(context)
    assert threading.current_thread() not in threads
