"""Stories of pieces arriving, each told through the stored bytes as a restart would see them."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailchain.errors import BadInput, Unreadable
from tailchain.ingest.assembly.assembler import MAX_OPEN_VALUES, assemble, expire, held_ages
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Pieces
from tailchain.monitor.readings import SECOND, Readings

EPOCH = 1_700_000_000 * SECOND


def piece(second, timed=True, **values):
    times = np.array([EPOCH + round(second * SECOND)])
    return Pieces(Readings(tuple(values), times, np.array([list(values.values())], float)), timed)


class Asset:
    def __init__(self, patient=False, **mapping):
        self.mapping, self.patient = Mapping(**mapping), patient
        self.pending, self.now, self.dropped = b"", EPOCH, {}

    def send(self, *pieces):
        result = assemble(self.pending, pieces, self.now, self.mapping, patient=self.patient)
        self.pending, self.deadline, self.dropped = result.pending, result.deadline, result.dropped
        return self._rows(result.readings)

    def wait(self, seconds):
        self.now += seconds * SECOND
        self.pending, readings, self.deadline = expire(self.pending, self.now, self.mapping)
        return self._rows(readings)

    def _rows(self, readings):
        if readings is None:
            return []
        named = (zip(readings.sensors, row, strict=True) for row in readings.values.tolist())
        values = ({name: v for name, v in row if not math.isnan(v)} for row in named)
        return list(zip(((readings.times - EPOCH) / SECOND).tolist(), values, strict=True))


def known(**options):
    asset = Asset(**options)
    asset.send(piece(0, a=0, b=0))
    asset.wait(100)
    return asset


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
    assert held_ages(asset.pending, asset.mapping) == {"b": 5}


def test_a_hold_ends_at_its_limit_or_at_a_null():
    asset = known(hold_seconds=10)
    rows = asset.send(piece(10, a=1), piece(11, a=2), piece(12, a=3))
    assert rows == [(10, {"a": 1, "b": 0}), (11, {"a": 2})]
    assert asset.send(piece(13, a=4)) == [(12, {"a": 3}), (13, {"a": 4})]
    assert held_ages(asset.pending, asset.mapping) == {}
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
    assert asset.dropped == {"b": 1}
    assert asset.send(piece(3, a=3), piece(4, a=4)) == []
    assert len(asset.send(piece(3, b=3), piece(4, b=4))) == 2
    assert asset.dropped == {}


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


def test_what_is_pending_is_bounded_and_nothing_is_lost_to_the_bound():
    asset = known(patient=True)
    rows = asset.send(*(piece(t, a=t) for t in range(1, MAX_OPEN_VALUES + 101)))
    assert len(rows) == 100
    assert len(asset.wait(12)) == MAX_OPEN_VALUES
    with pytest.raises(BadInput, match="at most 1,024 sensors"):
        asset.send(*(piece(10**5, **{f"s{i}": 1}) for i in range(1025)))


@pytest.mark.parametrize("stored", [b"\x02later", b"\x01\xc1", b"\x01\x91\x01"])
def test_a_damaged_or_newer_state_is_refused(stored):
    with pytest.raises(Unreadable):
        expire(stored, 0, Mapping())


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
