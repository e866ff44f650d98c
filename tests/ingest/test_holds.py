"""Tags sent only on change: a live source and a long file hold their values alike."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailchain.ingest.files import FileOptions, read_table
from tests.ingest.assembling import EPOCH, Asset, piece

MINUTE, HOUR, DAY = 60, 3600, 86400


def live(entries):
    asset = Asset()
    return asset.send(*(piece(time, **{tag: value}) for time, tag, value in entries)) + asset.wait(
        12
    )


def in_a_file(entries):
    lines = (f"{EPOCH // 10**6 + time},{tag},{value}" for time, tag, value in entries)
    readings = read_table("\n".join(["time,tag,value", *lines]).encode(), FileOptions()).readings
    named = (zip(readings.sensors, row, strict=True) for row in readings.values.tolist())
    values = ({name: value for name, value in row if not math.isnan(value)} for row in named)
    return list(zip(((readings.times - EPOCH) / 10**6).tolist(), values, strict=True))


@pytest.fixture(params=[live, in_a_file])
def missing(request):
    """When a tag sent at these times is missing, beside one that comes every ten minutes."""

    def times_missing(times, until):
        entries = [(time, "flow", time) for time in range(0, until, 10 * MINUTE)]
        entries += [(time, "slow", time) for time in times]
        return [time for time, values in request.param(sorted(entries)) if "slow" not in values]

    return times_missing


@pytest.mark.parametrize("pace", [2 * HOUR, 8 * HOUR, DAY])
def test_a_slow_tag_stands_from_the_start_and_lapses_once_it_is_overdue(missing, pace):
    lapsed = missing(range(0, 15 * pace + 1, pace), 20 * pace)
    assert 17 * pace < lapsed[0] <= 18 * pace


def test_a_tag_that_is_busy_by_day_stands_through_the_nights_once_it_has_shown_two(missing):
    times = [day * DAY + time for day in range(6) for time in range(0, 8 * HOUR, 10 * MINUTE)]
    assert max(missing(times, 6 * DAY)) < 2 * DAY


def test_one_failure_of_a_fast_tag_does_not_hide_the_next(missing):
    times = [*range(0, DAY, 10 * MINUTE), *range(3 * DAY, 4 * DAY + 1, 10 * MINUTE)]
    assert 4 * DAY + HOUR + 10 * MINUTE in missing(times, 5 * DAY)


@pytest.mark.parametrize("way", [live, in_a_file])
def test_outages_of_the_whole_asset_teach_no_pace(way):
    times = [day * DAY + minute * MINUTE for day in range(4) for minute in range(20)]
    entries = [(time, tag, time) for time in times for tag in "ab"]
    assert way([*entries, (times[-1] + 2 * HOUR, "a", 1)])[-1][1] == {"a": 1}


STEPS = st.sampled_from([7, 11 * MINUTE, 53 * MINUTE, 5 * HOUR, 2 * DAY])


@settings(max_examples=40)
@given(st.lists(st.tuples(STEPS, st.sampled_from("aaabbc")), min_size=30, max_size=60))
def test_both_ways_give_the_same_readings(steps):
    time, entries = 0, []
    for step, tag in steps:
        entries.append((time := time + step, tag, time + 0.5))
    assert live(entries) == in_a_file(entries)
