"""Four like turbines, with 2014 as history and wind speed as context."""

from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np

from benchmarks.detection.plants import DAY, load, stream_names
from benchmarks.tables import print_table
from benchmarks.trends.watching import copy, run, started
from tailchain.monitor.trends.common import Member, common_causes
from tailchain.monitor.trends.siblings import compare_siblings

POWER, WIND = "P_avg", "Ws_avg"
YEAR, NOVEMBER, END = np.array(["2015-01", "2015-11", "2016-01"], "datetime64[us]").astype(int)
SHIFT_DAYS = 10
SHIFTS = {POWER: -150.0, "Ba_avg": 15.0, "Va_avg": 15.0, "Ot_avg": 15.0}


@cache
def turbines():
    return {name[5:]: load(name).readings for name in stream_names() if name.startswith("wind/")}


def between(readings, start, end):
    return readings[np.flatnonzero((start <= readings.times) & (readings.times < end))]


def changed(readings, sensor, factor=1.0, shift=0.0):
    values, column = readings.values.copy(), readings.sensors.index(sensor)
    values[:, column] = values[:, column] * factor + shift
    return replace(readings, values=values)


@cache
def with_history(name, **settings):
    return started(between(turbines()[name], 0, YEAR), context=[WIND], **settings)


def year_of(name, readings):
    return run(copy(with_history(name, frozen=True)), between(readings, YEAR, END)).trends()


def loss(trends):
    rows = [row for row in trends.rows("", POWER) if row.day >= date(2015, 11, 1)]
    rows = [row for row in rows if row.day < date(2016, 1, 1)]
    return 1 - sum(row.actual for row in rows) / sum(row.expected for row in rows)


def lost_power():
    untouched = {name: year_of(name, readings) for name, readings in turbines().items()}

    def row(name, readings):
        worn = changed(readings, POWER, 1 - 0.2 * ((readings.times - YEAR) / (END - YEAR)).clip(0))
        column = readings.sensors.index(POWER)
        left, whole = (
            np.nansum(between(e, NOVEMBER, END).values[:, column]) for e in (worn, readings)
        )
        trends = year_of(name, worn)
        profiles = {each: own.profile for each, own in (untouched | {name: trends}).items()}
        first, second = compare_siblings(profiles)[:2]
        shares = loss(untouched[name]), 1 - left / whole, loss(trends)
        return (
            name,
            *(f"{share:.1%}" for share in shares),
            f"{first.asset}, {first.sensor}, {first.deviation / first.expected:+.0%}",
            f"{first.size} against {second.size}",
        )

    print_table(
        "A loss of power that grows to 20% through 2015, in November and December",
        ["Turbine", "Untouched", "Seeded", "Measured", "First in the comparison", "Size"],
        (row(*each) for each in turbines().items()),
    )


def common_shift():
    """After the history come ten shifted days, from each of four seasons in turn."""
    starts = np.array(["2015-02", "2015-05", "2015-08", "2015-11"], "datetime64[us]").astype(int)
    replays = {name: with_history(name) for name in turbines()}
    found = {sensor: np.zeros(3, int) for sensor in SHIFTS}
    for start in starts:

        def member(name, sensor, shift, start=start):
            days = between(turbines()[name], start, start + SHIFT_DAYS * DAY)
            replay = run(copy(replays[name]), changed(days, sensor, shift=shift))
            return Member.of(name, replay.episodes, replay.trends())

        plain = [member(name, POWER, 0) for name in replays]
        for sensor, shift in SHIFTS.items():
            moved = [member(name, sensor, shift) for name in replays]
            alone = [[*plain[:at], moved[at], *plain[at + 1 :]] for at in range(len(moved))]
            for at, groups in enumerate(([moved], alone, [plain])):
                causes = (common_causes(each) for each in groups)
                found[sensor][at] += sum(any(c.sensor == sensor for c in each) for each in causes)
    print_table(
        "Called common, ten days into a shift",
        ["Sensor", "Shift", "In all four, of 4", "In one, of 16", "In none, of 4"],
        ((sensor, f"{SHIFTS[sensor]:+g}", *counts) for sensor, counts in found.items()),
    )
