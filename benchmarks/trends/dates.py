"""Time to act: whether its range holds the truth, and how often it speaks when nothing is wrong."""

import numpy as np
import polars as pl

from benchmarks.detection.data import DATA
from benchmarks.detection.plants import DAY, load, stream_names
from benchmarks.tables import print_table
from benchmarks.trends.watching import run, started
from tailchain.monitor.readings import Readings
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.trends.outlook import outlook

HISTORY_CYCLES, LAST_CYCLES, CYCLES_LEFT = 50, 3, 30


def engines():
    """A cycle is a day. An engine's first 50 are its history, and the settings its context.

    A limit is the median of the other engines' last cycles. It is a `telling` one if 95% of them
    moved the same way to get there.
    """
    frame = pl.read_csv(DATA / "cmapss/train_FD001.csv.gz", infer_schema_length=None)
    sensors = tuple(frame.columns[2:])
    lives = [life.select(sensors).to_numpy().astype(float) for life in frame.partition_by("unit")]
    ends = np.array([life[-LAST_CYCLES:].mean(axis=0) for life in lives])
    ways = np.sign(ends - [life[:HISTORY_CYCLES].mean(axis=0) for life in lives])
    lengths = np.array([len(life) for life in lives])
    for at, life in enumerate(lives):
        others = np.arange(len(lives)) != at
        limits = dict(zip(sensors, np.median(ends[others], axis=0), strict=True))
        agreed = np.abs(ways[others].mean(axis=0)) >= 0.9
        telling = {name: limits[name] for name in np.array(sensors)[agreed].tolist()}
        readings = Readings(sensors, np.arange(len(life)) * DAY, life)
        replay = started(readings[:HISTORY_CYCLES], context=sensors[:3], frozen=True)
        days = run(replay, readings[HISTORY_CYCLES:-CYCLES_LEFT]).trends().days
        left = lengths[others] - (len(life) - CYCLES_LEFT)
        by_age = np.quantile(left[left > 0], [0.1, 0.9]) if (left > 0).any() else (0, 0)
        yield *(ranges(days, sensors, each) for each in (limits, telling)), [by_age]


def ranges(days, sensors, limits):
    dates = (each.days_to_limit for each in outlook(days, sensors, AssetSettings(limits=limits)))
    return [(e.earliest, np.inf if e.latest is None else e.latest) for e in dates if e]


def time_to_failure():
    every, telling, by_age = zip(*engines(), strict=True)

    def row(name, cases):
        """A case with no date counts as a miss."""
        low, high = np.array([each[0] for each in cases if each]).T
        held = ((low <= CYCLES_LEFT) & (high >= CYCLES_LEFT)).sum() / len(cases)
        passed, width = (high == 0).sum(), np.median(high - low)
        return name, len(cases), len(low), passed, f"{held:.0%}", f"{width:.0f}"

    print_table(
        "C-MAPSS FD001, 30 cycles before failure",
        ["80% range", "Cases", "With a date", "Past it", "Holds the failure", "Median width"],
        [
            row("An engine's first limit, telling limits", telling),
            row("An engine's first limit, every limit", every),
            row("Each dated sensor, telling limits", [[e] for own in telling for e in own]),
            row("Each dated sensor, every limit", [[e] for own in every for e in own]),
            row("Age alone", by_age),
        ],
    )


def offered(name):
    """Each day's outlook, from the days until then. Every sensor has a limit on each side, at
    the lowest and the highest of its readings in the history."""
    stream = load(name)
    history, sensors = stream.readings[: stream.history_rows], stream.readings.sensors
    sides = [
        AssetSettings(limits={s: e for s, e in zip(sensors, ends, strict=True) if np.isfinite(e)})
        for ends in (np.fmin.reduce(history.values), np.fmax.reduce(history.values))
    ]
    replay, live = started(history, frozen=True), stream.readings[stream.history_rows :]
    counts, day_of = np.zeros(5, int), live.times // DAY
    for part in np.array_split(np.arange(len(live)), len(live) // 8000 + 1):  # under two years
        days = run(replay, live[part]).trends().days
        for day in np.intersect1d(day_of[part[:-1] + 1][np.diff(day_of[part]) > 0], days.numbers):
            low, high = (
                {e.sensor: e for e in outlook(days[days.numbers < day], sensors, side)}
                for side in sides
            )
            for sensor, trend in low.items():
                ahead = trend.days_to_limit or high[sensor].days_to_limit
                reached = ahead is not None and ahead.latest == 0
                counts += 1, trend.size >= 1, trend.worsening, bool(ahead) - reached, reached
    return counts


def untouched_plants():
    counts = {name: offered(name) for name in stream_names()}
    counts["All"] = sum(counts.values())
    print_table(
        "The plants as they are: 30 days of history, no context",
        ["Stream", "Sensor-days", "Moved", "Worsening", "With a date", "At a limit"],
        ((name, n, *(f"{each / n:.1%}" for each in rest)) for name, (n, *rest) in counts.items()),
    )
