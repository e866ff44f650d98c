"""All that trends ask of each reading: that it be added to its hour, in alarm or not."""

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records, kernel
from tailchain.monitor.state import CLOCK, TRACKER
from tailchain.monitor.trends.tables import HOUR, NO_HOURS, Hours

_COUNT, _MEAN, _LOW, _HIGH = range(4)


def tally(
    clock: Records, trackers: Records, times: Ints, rows: Records, values: Floats, seqs: Ints
) -> Hours:
    """Advance `clock` and `trackers` in place, and give the hours that these readings finish."""
    finished = room_for_hours(*values.shape)
    count = add_to_hours(clock, trackers, times, rows, values, finished)
    return finished_hours(finished[:count], seqs)


def room_for_hours(readings: int, sensors: int) -> Floats:
    """A row for each finished hour: its number, the reading that ended it, then the four parts."""
    return np.empty((readings, 2 + 4 * sensors))


def finished_hours(finished: Floats, seqs: Ints) -> Hours:
    if not len(finished):
        return NO_HOURS
    numbers, ended_by = finished[:, :2].astype(np.int64).T
    return _hours(numbers, seqs[ended_by], finished[:, 2:].reshape(len(finished), 4, -1))


def unfinished(clock: Records, trackers: Records, seq: int) -> Hours:
    counts = trackers["tallied"]
    parts = [counts, trackers["total"] / np.maximum(counts, 1), trackers["low"], trackers["high"]]
    return _hours(clock["hour"][0], np.full(len(counts), seq), np.stack(parts, axis=1))


def hours_of(times: Ints, rows: Records, values: Floats, seqs: Ints) -> Hours:
    """Of readings that stand alone, as a history's do."""
    if not len(times):
        return NO_HOURS
    clock, trackers = np.zeros(1, CLOCK), np.zeros((2, values.shape[1]), TRACKER)
    finished = tally(clock, trackers, np.array(times, np.int64), rows, values, seqs)
    return finished.then(unfinished(clock, trackers, int(seqs[-1]) + 1))


def _hours(numbers: Ints, seqs: Ints, parts: Floats) -> Hours:
    counts, lows, highs = (parts[:, each].astype(np.float32) for each in (_COUNT, _LOW, _HIGH))
    means, settled = np.where(counts > 0, parts[:, _MEAN], np.nan), np.zeros(len(seqs), np.bool_)
    return Hours(numbers, seqs, settled, counts, means, lows, highs)[counts.sum(axis=1) > 0]


@kernel
def add_to_hours(
    clocks: Records, trackers: Records, times: Ints, rows: Records, values: Floats, finished: Floats
) -> int:
    """Gives how many hours it has finished."""
    hours, sensors, count = clocks[0].hour, values.shape[1], 0
    for at in range(len(times)):
        lane, hour = rows[at].lane, times[at] // HOUR
        if hour != hours[lane]:
            row, tallied = finished[count], False
            row[0], row[1], hours[lane] = hours[lane], at, hour
            for sensor in range(sensors):
                tracker, first = trackers[lane, sensor], 2 + sensor
                tallied |= tracker.tallied > 0
                row[first + _COUNT * sensors] = tracker.tallied
                row[first + _MEAN * sensors] = tracker.total / max(tracker.tallied, 1)
                row[first + _LOW * sensors] = tracker.low
                row[first + _HIGH * sensors] = tracker.high
                tracker.total, tracker.tallied = 0.0, 0
            count += tallied
        for sensor in range(0 if rows[at].stopped else sensors):
            tracker, value = trackers[lane, sensor], values[at, sensor]
            if not np.isnan(value):
                tracker.low = min(tracker.low, value) if tracker.tallied else value
                tracker.high = max(tracker.high, value) if tracker.tallied else value
                tracker.total += value
                tracker.tallied += 1
    return count
