"""Stories of pieces arriving."""

import math

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailchain.errors import Unreadable
from tailchain.ingest.assembly.assembler import MAX_OPEN_VALUES, expire, held_ages
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.timeline import Pending
from tailchain.monitor.readings import SECOND
from tests.ingest.assembling import EPOCH, Asset, known, piece


def test_a_first_vector_waits_and_later_ones_close_when_complete():
    asset = Asset()
    assert asset.send(piece(0, a=1)) == []
    assert asset.send(piece(0, b=2)) == []
    assert asset.send(piece(1, a=3)) == [(0, {"a": 1, "b": 2})]
    assert asset.send(piece(1, b=4)) == [(1, {"a": 3, "b": 4})]
    assert asset.deadline is None


def test_a_deadline_closes_a_vector_with_held_values():
    asset = known()
    assert asset.send(piece(5, a=1)) == []
    assert asset.deadline == asset.now + 12 * SECOND
    assert asset.wait(11) == []
    assert asset.wait(1) == [(5, {"a": 1, "b": 0})]
    assert held_ages(asset.pending.timeline, asset.mapping) == {"b": 5}


def test_a_hold_ends_at_its_limit_or_at_a_null():
    asset = known(hold_seconds=10)
    rows = asset.send(piece(10, a=1), piece(11, a=2), piece(12, a=3))
    assert rows == [(10, {"a": 1, "b": 0}), (11, {"a": 2})]
    assert asset.send(piece(13, a=4)) == [(12, {"a": 3}), (13, {"a": 4})]
    assert held_ages(asset.pending.timeline, asset.mapping) == {}
    assert known().send(piece(1, b=math.nan), piece(2, a=1), piece(3, a=2))[-1] == (2, {"a": 1})


def test_timestamps_a_little_apart_are_one_reading():
    assert known().send(piece(1.02, a=1), piece(1, b=2)) == [(1, {"a": 1, "b": 2})]


def test_values_without_times_regain_their_step_after_one_is_lost():
    asset = known()
    sent = [(1, "a"), (1.1, "b"), (2.1, "b"), (3, "a"), (3.1, "b")]
    rows = [row for t, name in sent for row in asset.send(piece(t, False, **{name: int(t)}))]
    assert [values for _, values in rows] == [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 3, "b": 3}]


def test_a_sensor_that_came_too_late_once_is_waited_for():
    asset = known()
    asset.send(piece(1, a=1), piece(2, a=2))
    assert asset.send(piece(1, b=1), piece(2, b=2)) == [(2, {"a": 2, "b": 2})]
    assert [(reason[:11], count) for reason, count in asset.refusals] == [("values of b", 1)]
    assert asset.send(piece(3, a=3), piece(4, a=4)) == []
    assert len(asset.send(piece(3, b=3), piece(4, b=4))) == 2
    assert asset.refusals == []


def test_old_whole_readings_pass_on_and_old_parts_do_not():
    asset = known()
    asset.send(piece(1, a=1), piece(2, a=2, b=2))
    assert asset.send(piece(1, a=1), piece(2, a=2, b=2)) == [(2, {"a": 2, "b": 2})]
    assert asset.send(piece(2, a=7, b=7)) == [(2, {"a": 7, "b": 7})]


def test_one_time_in_the_far_future_does_not_stop_the_rest():
    asset = known()
    asset.send(piece(10**9, a=9, b=9))
    assert asset.send(piece(1, a=1)) == []
    assert asset.send(piece(1, b=2)) == [(1, {"a": 1, "b": 2})]


def test_a_clock_that_steps_back_for_good_is_followed():
    asset = known()
    asset.send(*(piece(t, a=0, b=0) for t in range(1, 3600, 10)))
    rows = []
    for t in range(1000, 1200, 10):
        rows += asset.send(piece(t, a=1)) + asset.send(piece(t, b=2)) + asset.wait(10)
    assert rows[-12:] == [(t, {"a": 1, "b": 2}) for t in range(1080, 1200, 10)]


@pytest.mark.parametrize("patient", [False, True])
def test_a_streak_of_whole_readings_rewrites_no_timeline_and_forgets_nothing(patient):
    asset = known(patient=patient)
    for second in (1, 2):
        asset.send(piece(second, a=second, b=-second))
    timeline = asset.pending.timeline
    for second in range(3, 20):
        values = {"a": second, "b": -second}
        assert asset.send(piece(second, **values)) == [(second, values)]
    assert asset.pending.timeline == timeline
    assert asset.send(piece(20, a=7)) == []
    assert asset.wait(100) == [(20, {"a": 7, "b": -19})]


def test_what_is_pending_is_bounded_and_nothing_is_lost_to_the_bound():
    asset = known(patient=True)
    rows = asset.send(*(piece(t, a=t) for t in range(1, MAX_OPEN_VALUES + 101)))
    assert len(rows) == 100
    assert len(asset.wait(12)) == MAX_OPEN_VALUES


def test_a_whole_reading_that_overtakes_another_waits_for_it():
    asset = known(patient=True)
    rows = [asset.send(piece(t, a=t, b=t)) for t in (1, 3, 4, 2, 5, 9)]
    assert [[time for time, _ in each] for each in rows] == [[1], [], [], [2, 3, 4], [5], []]
    assert asset.wait(12) == [(9, {"a": 9, "b": 9})]


def test_one_sensor_s_values_may_overtake_each_other():
    asset = known(patient=True)
    assert asset.send(piece(1, a=1), piece(2, a=2, b=2)) == []
    assert asset.send(piece(1, b=1)) == [(1, {"a": 1, "b": 1}), (2, {"a": 2, "b": 2})]


def test_what_the_first_release_stored_carries_on():
    held = {"a": [EPOCH, 1.0, False], "b": [EPOCH, 2.0, False]}
    waiting = [[EPOCH + SECOND, EPOCH + SECOND, EPOCH, {"a": 3.0}]]
    asset = Asset()
    stored = b"\x01" + msgspec.msgpack.encode([held, waiting, EPOCH, -1, EPOCH, None])
    asset.pending = Pending(stored)
    assert asset.wait(1) == [(1, {"a": 3, "b": 2})]
    assert asset.send(piece(3601, a=4)) + asset.wait(12) == [(3601, {"a": 4})]


@pytest.mark.parametrize("stored", [b"\x02later", b"\x01\xc1", b"\x01\x91\x01"])
def test_a_damaged_or_newer_state_is_refused(stored):
    with pytest.raises(Unreadable):
        expire(Pending(stored), 0, (), Mapping())


@settings(max_examples=200)
@given(st.permutations(list("abc") * 8), st.lists(st.integers(1, 6), min_size=24, max_size=24))
def test_sensors_may_overtake_each_other_in_any_way(order, sizes):
    asset = Asset(patient=True)
    asset.send(piece(0, a=0, b=0, c=0))
    asset.wait(12)
    pieces = [piece(t := order[: i + 1].count(name), **{name: t}) for i, name in enumerate(order)]
    rows = []
    for size in sizes:
        rows += asset.send(*pieces[:size])
        pieces = pieces[size:]
    assert rows == [(t, dict.fromkeys("abc", t)) for t in range(1, 9)]


@settings(max_examples=300)
@given(
    st.lists(st.sets(st.sampled_from("abc"), min_size=1), min_size=1, max_size=12),
    st.sampled_from([1, 100, 5000]),
    st.integers(1, 7),
    st.booleans(),
)
def test_resends_make_no_new_reading(sensors, period, size, patient):
    pieces = [
        piece(i * period, **{name: i}) for i, names in enumerate(sensors) for name in sorted(names)
    ]

    def distinct_readings(copies):
        asset, rows = Asset(patient), []
        for start in range(0, len(pieces), size):
            for _ in range(copies):
                rows += asset.send(*pieces[start : start + size])
        return {(time, *sorted(values.items())) for time, values in rows + asset.wait(12)}

    assert len(distinct_readings(3)) == len(distinct_readings(1)) == len(sensors)


def test_the_present_is_followed_at_once_after_several_times_in_the_future():
    asset = known()
    asset.send(*(piece(7200 + t, a=9, b=9) for t in range(3)))
    assert asset.send(piece(100, a=1)) + asset.send(piece(100, b=2)) == [(100, {"a": 1, "b": 2})]
