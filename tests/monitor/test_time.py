from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailchain.monitor.condition import describe
from tailchain.monitor.readings import SECOND
from tailchain.monitor.results import Status
from tailchain.monitor.stream.step import catch_up, step
from tests.monitor.machines import Asset, noise, shifted

HOUR = 3600 * SECOND


@pytest.mark.parametrize("leap", ["gap", "an hour back", "1970", "one far ahead", "bunched"])
def test_odd_timestamps_do_not_spoil_what_follows(leap):
    asset = Asset(noise(4000))
    asset.send(noise(100, seed=1))
    if leap == "one far ahead":
        asset.send(noise(1, seed=2), [250_000_000_000 * SECOND])
    elif leap == "bunched":
        rows = asset.send(noise(50, seed=2), np.full(50, asset.time))
        assert (rows["status"] == Status.scored).all()
    else:
        asset.time = {"gap": asset.time + 99 * HOUR, "1970": 0}.get(leap, asset.time - HOUR)
    rows = asset.send(noise(500, seed=3))
    assert (rows["status"][32:] == Status.scored).all()
    assert not np.isnan(rows["p_value"]).any()
    assert not rows["alarm"].any()
    assert asset.send(shifted(noise(50, seed=4), 0, 12))["alarm"].all()
    assert 0.9 < asset.state.live["period"][0] < 1.4


def test_history_from_another_time_makes_no_reading_late():
    asset = Asset(noise(1000))
    asset.time -= 5 * HOUR
    assert (asset.send(noise(100, seed=1))["status"] == Status.scored).all()


def test_a_late_reading_leaves_the_alarm_and_the_window_alone():
    asset = Asset(noise(1000))
    asset.send(noise(100, seed=1))
    seq = asset.state.live["seq"][0]
    rows = asset.send(noise(1, seed=2) + 30, [asset.time - 50 * SECOND])
    assert (rows["status"][0], rows["alarm"][0]) == (Status.late, False)
    assert rows["p_value"][0] < 1e-6
    assert asset.state.live["seq"][0] == seq
    assert not asset.send(noise(200, seed=3))["alarm"].any()
    assert not asset.state.current.open_episodes


@pytest.mark.parametrize("live_first", [True, False])
def test_a_trains_backlog_is_scored_and_its_fault_is_a_past_episode(live_first):
    asset = Asset(noise(3000), period=5)
    values = noise(12 * 720, seed=1)
    values[4000:4200, 1] += 10
    backlog, live = asset.stamp(values), asset.stamp(noise(40, seed=2))
    now, state, pieces = asset.time, asset.state, [backlog[:4100], backlog[4100:]]
    for piece in [live[:10], *pieces, live[10:]] if live_first else [*pieces, live]:
        results, state, _ = step(asset.model, state, piece, asset.settings, now)
        assert not np.isnan(results.rows["p_value"]).any()
        assert not describe(state.live, state.current, asset.summary, asset.settings, now).paging
    assert (results.rows["status"] == Status.scored).all()
    (episode,) = state.episodes()
    assert (episode.past, episode.sensors, episode.start) == (True, ("s1",), backlog.times[4000])


def test_a_sender_with_a_slow_clock_still_pages():
    asset = Asset(noise(1000))
    now = asset.time + 5 * HOUR
    state = step(asset.model, asset.state, asset.stamp(noise(9) + 20), asset.settings, now)[1]
    later = now + 180 * SECOND
    assert describe(state.live, state.current, asset.summary, asset.settings, later).paging


@pytest.fixture(scope="module")
def eventful():
    """Faults, holes, a stop, a backlog and a stuck sensor in 600 readings."""
    asset = Asset(noise(1000), running_when="s3 > -10", settling_seconds=5)
    values = noise(600, seed=1)
    values[50:120, 0] += 9
    values[90:100, 2] += 40
    values[200:230:3, 1] = np.nan
    values[260:280, 3] = -50
    values[360:375, 1] += 20
    values[450:520, 2] = 0.25
    readings = asset.stamp(values)
    readings.times[300:350] += HOUR
    readings.times[400:] += HOUR
    return asset, readings


@given(cuts=st.sets(st.integers(1, 599), max_size=30))
def test_splitting_a_batch_anywhere_changes_nothing(eventful, cuts):
    asset, readings = eventful
    whole, expected, admitted = step(asset.model, asset.state, readings, asset.settings)
    state, rows, seqs, shares = asset.state, [], [], []
    for first, end in zip([0, *sorted(cuts)], [*sorted(cuts), 600], strict=True):
        results, state, window = step(asset.model, state, readings[first:end], asset.settings)
        rows.append(results.rows)
        shares += results.contributions[["sensor", "share", "expected"]].tolist()
        seqs += [] if window is None else window.seqs.tolist()
    assert np.concatenate(rows).tobytes() == whole.rows.tobytes()
    assert shares == whole.contributions[["sensor", "share", "expected"]].tolist()
    assert seqs == admitted.seqs.tolist()
    assert (state.current, state.archive) == (expected.current, expected.archive)
    assert state.live.tobytes() == expected.live.tobytes()
    assert [episode.past for episode in state.episodes()] == [False, True]


def test_catching_up_rebuilds_the_clock_and_the_trends(eventful):
    asset, readings = eventful
    after = step(asset.model, asset.state, readings, asset.settings)[1]
    stale = replace(after, clock=asset.state.clock, trackers=asset.state.trackers)
    rebuilt = catch_up(stale, readings, asset.settings)
    assert rebuilt.clock.tobytes() == after.clock.tobytes()
    assert rebuilt.trackers.tobytes() == after.trackers.tobytes()


def test_later_rows_never_change_earlier_results():
    values = shifted(noise(3000, memory=0.8), 0, np.arange(3000) // 2000 * 9)
    whole, part = Asset().send(values), Asset().send(values[:1700])
    assert whole[:1700].tobytes() == part.tobytes()


def test_replay_refits_at_exactly_the_rows_where_a_refit_falls_due():
    values = shifted(noise(2500, 3, memory=0.9), 0, np.arange(2500) // 1500 * 3.0)
    asset = Asset(noise(500, 3, seed=1, memory=0.9))
    one_by_one = np.concatenate([asset.send(values[at : at + 1]) for at in range(2500)])
    together = Asset(noise(500, 3, seed=1, memory=0.9)).send(values)
    assert together["model_version"][-1] > 5
    assert together.tobytes() == one_by_one.tobytes()


def test_live_readings_may_come_faster_than_the_history_did():
    values = noise(150_000, memory=0.97)
    asset = Asset(values[:120_000:60], period=60)
    asset.period = SECOND
    assert not asset.send(values[120_000:])["alarm"].any()
    assert len(asset.model.detector.views) == 2


def arriving(asset, readings, now):
    results, asset.state, _ = step(asset.model, asset.state, readings, asset.settings, now)
    state = asset.state
    return results.rows, describe(state.live, state.current, asset.summary, asset.settings, now)


def test_a_clock_that_steps_back_into_a_gap_is_named_and_then_followed():
    asset = Asset(noise(1000))
    arriving(asset, asset.stamp(noise(20, seed=1)), asset.time)
    asset.time += 2 * HOUR
    arriving(asset, asset.stamp(noise(20, seed=2)), asset.time)
    asset.time -= HOUR
    faulty = shifted(noise(80, seed=3), 0, 30)[:, None]
    seen = [arriving(asset, asset.stamp(row), asset.time + HOUR)[1] for row in faulty]
    assert {each.unwatched for each in seen[:55]} == {"late"}
    assert (seen[-1].paging, seen[-1].clock_fault) == (True, "behind")


def test_an_old_file_gives_what_its_replay_does_and_no_clock_fault():
    asset, values = Asset(noise(1000), frozen=True), noise(600, seed=1)
    values[100:120, 0] += 30
    readings, now = asset.stamp(values), asset.time + 9000 * HOUR
    readings.times[200:203] += 2 * HOUR
    replayed = step(asset.model, asset.state, readings, asset.settings)[0].rows
    sent = [arriving(asset, readings[at : at + 20], now + at * 9999) for at in range(0, 600, 20)]
    assert np.concatenate([rows for rows, _ in sent]).tobytes() == replayed.tobytes()
    assert (replayed["status"] == Status.scored).all()
    assert not any(condition.paging or condition.clock_fault for _, condition in sent)


@pytest.mark.kernel
def test_every_kernel_of_a_step_stays_within_its_arrays():
    """A fault, holes and a late reading, on an asset small enough to run without the JIT."""
    asset = Asset(noise(130, 3), period=3600, frozen=True)
    values = shifted(noise(40, 3, seed=1), 0, 30 * (np.arange(40) >= 20))
    values[5:30:4, 2] = np.nan
    readings = asset.stamp(values)
    readings.times[10] -= 5 * HOUR
    rows = asset.send(readings.values, readings.times)
    assert rows["alarm"].tolist() == [False] * 20 + [True] * 20
    assert rows["status"][10] == Status.late
