"""An import is data: however an export is edited, it is refused or it makes a sound asset."""

import asyncio
import pickle
from contextlib import suppress
from dataclasses import fields, is_dataclass

import msgspec
import numpy as np
import pytest

from tailchain.api.metrics.assets import series_of
from tailchain.api.status import status_of
from tailchain.detection.tuning import SMOOTHED
from tailchain.errors import BadInput
from tailchain.monitor import actions
from tailchain.monitor.state import LIVE
from tailchain.settings.config import Config
from tailchain.store.fleet import Fleet
from tailchain.store.schema.codec import seal, unseal
from tailchain.store.transfer import export_asset, import_asset, parse_export
from tailchain_workers.refit import refit_due
from tests.store.steps import commission, in_loop, readings, take

FLOATS = (np.nan, np.inf, -np.inf, 1e308, 1e30, -1e30, 5e-324, -1.0, 0.0)
INTEGERS = (-(2**63), 2**63 - 1, 2**59, 2**40, 10**6, 255, -1, 0)


@pytest.fixture(scope="module")
def exported(redis_url):
    async def make():
        async with Fleet.open(Config(redis_url=redis_url)) as fleet:
            await commission(fleet, "source", 300)
            await take(fleet, readings(30, 300, flow=25), "source")
            await fleet.run(
                "source", lambda transaction: transaction.act(actions.Accept(episode=1))
            )
            await refit_due(fleet)
            await take(fleet, readings(60, 330), "source")
            await take(fleet, readings(30, 390, current=25), "source")
            return await export_asset(fleet, "source")

    return asyncio.run(make())


def edited(exported, part, edit):
    """With the checksum made good again, as someone who meant it would."""
    envelope = msgspec.msgpack.decode(exported)
    content = msgspec.msgpack.decode(unseal(envelope[part]))
    edit(content)
    return msgspec.msgpack.encode(envelope | {part: seal(msgspec.msgpack.encode(content))})


def numbers_in(plain):
    for key in plain if isinstance(plain, dict) else range(len(plain)):
        if isinstance(plain[key], dict | list):
            yield from numbers_in(plain[key])
        elif type(plain[key]) in (int, float):
            yield plain, key


def spoil(random, array):
    cells = random.random(array.shape) < random.choice([0.005, 0.3, 1]) + (array.size < 3)
    with np.errstate(all="ignore"):
        odd = random.choice(FLOATS if array.dtype.kind == "f" else INTEGERS)
        array[cells] = odd.astype(array.dtype)


def edit_at_random(exported, random):
    def of_window(window):
        tables = ("record", "hours", "days")
        arrays = {(table, name): part for table in tables for name, part in window[table].items()}
        arrays = {f"{key}": part for key, part in (arrays | window).items() if key not in tables}
        stored = arrays[random.choice([*arrays, "values", "offsets"])]
        stored[2] = bytearray(stored[2])
        spoil(random, np.frombuffer(stored[2], stored[0]))

    def of_counters(state):
        state["live"][2] = bytearray(state["live"][2])
        spoil(random, np.frombuffer(state["live"][2], LIVE)[random.choice(LIVE.names)])

    def of_records(state):
        places = list(numbers_in([state["current"], state["archive"]]))
        holder, key = places[random.integers(len(places))]
        holder[key] = random.choice(FLOATS if type(holder[key]) is float else INTEGERS).item()

    edits = (("window", of_window), ("state", of_counters), ("state", of_records))
    return edited(exported, *edits[random.integers(len(edits))])


def assert_finite(part, path="model"):
    """NaN marks a smoother that had not settled, and infinity a limit that does not apply."""
    if is_dataclass(part):
        for field in fields(part):
            value = getattr(part, field.name)
            if field.name in ("stuck_after", "usual_lag", "residuals"):
                value = np.where(value == np.inf, 0, value)
            assert_finite(value, f"{path}.{field.name}")
    elif isinstance(part, tuple):
        for at, each in enumerate(part):
            assert_finite(each, f"{path}[{at}]")
    elif isinstance(part, np.ndarray | float):
        if path.endswith(f"views[{SMOOTHED}].rows"):
            part = part[~np.isnan(part)]
        assert (np.abs(np.float64(part)) < 1e300).all(), path


async def exercise(fleet, config, content):
    await import_asset(fleet, "a", parse_export(content), sibling=False, note="")
    await refit_due(fleet)
    await take(fleet, readings(40, 420, pressure=25))
    overview = await fleet.overview("a")
    assert "internal error" not in (overview.fitting.error or "")
    assert status_of(overview, config.mapping, 0).state != "damaged"
    assert list(series_of(overview, 0))
    assert_finite(await fleet.run("a", lambda transaction: transaction.asset.model))
    with suppress(BadInput):
        await fleet.run("a", lambda transaction: transaction.act(actions.Undo()))
    await fleet.delete("a")


@in_loop
async def test_edited_numbers_crash_nothing_and_never_reach_a_model(exported, config):
    refused, trials = 0, 200
    async with Fleet.open(config) as fleet:
        for seed in range(trials):
            content = edit_at_random(exported, np.random.default_rng(seed))
            try:
                parse_export(content)
            except BadInput:
                refused += 1
            else:
                await exercise(fleet, config, content)
    assert trials / 10 < refused < trials * 4 / 5


@pytest.mark.parametrize(
    "array",
    [
        ["|O", [1], pickle.dumps(print)[:8]],
        ["(1,", [0], b""],
        ["<i8", [2**40], b""],
        ["<i8", [0], b""],
        [">i8", [0], b""],
        [[["a", "<i8", [2**20]]], [0], b""],
        None,
    ],
)
def test_an_array_of_the_wrong_kind_is_refused(exported, array):
    with pytest.raises(BadInput):
        parse_export(edited(exported, "window", lambda window: window.update(seqs=array)))


def test_a_file_damaged_in_transit_is_refused(exported):
    random = np.random.default_rng(0)
    for at in random.integers(100, len(exported), 200).tolist():
        changed = exported[:at] + bytes([exported[at] ^ 4]) + exported[at + 1 :]
        for content in (exported[:at], changed, random.bytes(at)):
            with pytest.raises(BadInput):
                parse_export(content)


def test_a_newer_export_is_refused(exported):
    newer = msgspec.msgpack.decode(exported) | {"tailchain_format": 99}
    with pytest.raises(BadInput, match="format 99"):
        parse_export(msgspec.msgpack.encode(newer))
