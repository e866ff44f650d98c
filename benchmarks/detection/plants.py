"""Real machines over months and years, with faults seeded into their readings."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from benchmarks.detection.data import DATA
from benchmarks.detection.outcomes import started
from tailchain.detection.tuning import TUNING
from tailchain.monitor.readings import SECOND, Readings

DAY = 86400 * SECOND
HISTORY, SAME_PAGE = 30 * DAY, DAY // 2
KINDS = ("step", "ramp")
LATER_STARTS = (150, 270, 640)  # days; no default was chosen with these in view


@dataclass
class Stream:
    name: str
    readings: Readings
    healthy: np.ndarray
    faults: pl.DataFrame
    history_rows: int

    @property
    def times(self):
        return self.readings.times[self.history_rows :]

    def seeded(self, kind):
        times, values = self.readings.times, self.readings.values.copy()
        for fault in self.faults.filter(kind=kind).iter_rows(named=True):
            part = (times - fault["start"]) / (fault["end"] - fault["start"])
            added = fault["size"] * ((part >= 0) & (part < 1)) * (part if kind == "ramp" else 1)
            values[:, self.readings.sensors.index(fault["sensor"])] += added
        return replace(self.readings, values=values)

    def pages(self, alarm):
        """The rows at which the alarm comes on after more than 12 hours without it."""
        rows = np.flatnonzero(alarm)
        apart = (np.diff(rows) > 1) & (np.diff(self.times[rows]) > SAME_PAGE)
        return rows[np.append(True, apart)[: len(rows)]]

    def pages_a_month(self, alarm):
        months = self.healthy.sum() * np.median(np.diff(self.readings.times)) / HISTORY
        return self.healthy[self.pages(alarm)].sum() / months

    def catches(self, kind, alarm):
        """For each seeded fault, its sensor and the row of its first page, or None."""
        pages = self.pages(alarm)
        for sensor, start, end in self.faults.filter(kind=kind)["sensor", "start", "end"].rows():
            inside = pages[(self.times[pages] >= start) & (self.times[pages] < end)]
            yield sensor, int(inside[0]) if len(inside) else None

    def caught(self, kind, alarm):
        return sum(row is not None for _, row in self.catches(kind, alarm))


def _faults():
    faults = pl.read_csv(DATA / "plants/faults.csv", try_parse_dates=True)
    return faults.with_columns(pl.col("start", "end").dt.epoch("us"))


def stream_names():
    return _faults()["stream"].unique().sort().to_list()


def load(name):
    frame = pl.read_parquet(DATA / f"plants/{name}.parquet")
    times, sensors = (
        frame["timestamp"].dt.epoch("us").to_numpy(),
        frame.drop("timestamp", "anomaly"),
    )
    readings = Readings(tuple(sensors.columns), times, sensors.cast(pl.Float64).to_numpy())
    split = int((times < times[0] + HISTORY).sum())
    healthy = frame["anomaly"].to_numpy()[split:] == 0
    return Stream(name, readings, healthy, _faults().filter(stream=name), split)


def started_later(name, days):
    """A year of a stream that begins so many days in, or None if too little of it is left."""
    stream = load(name)
    times = stream.readings.times
    first = int(np.searchsorted(times[:-1], times[0] + days * DAY))
    split, end = np.searchsorted(times, times[first] + np.array([HISTORY, 365 * DAY]))
    if end - split < 2 * (split - first) or split - first < 300:
        return None
    faults = stream.faults.filter(pl.col("start") > times[split], pl.col("end") < times[end - 1])
    healthy = stream.healthy[split - stream.history_rows : end - stream.history_rows]
    return Stream(name, stream.readings[first:end], healthy, faults, int(split - first))


def monitored(readings, history_rows, tuning=TUNING):
    return started(readings[:history_rows], tuning).run_readings(readings[history_rows:])


def untouched(stream, tuning=TUNING):
    rows = monitored(stream.readings, stream.history_rows, tuning).results.rows
    healthy, alarm = stream.healthy, rows["alarm"]
    calm = rows["p_value"][healthy & ~alarm]
    return {
        "pages": stream.pages_a_month(alarm),
        "in_alarm": alarm[healthy].mean(),
        "drift": rows["drift"][healthy].mean(),
        "small_p": (calm[~np.isnan(calm)] < 0.01).mean(),
        **{f"{kind}_by_chance": stream.caught(kind, alarm) for kind in KINDS},
    }


def with_faults(stream, kind, tuning=TUNING):
    results = monitored(stream.seeded(kind), stream.history_rows, tuning).results
    catches, contributors = (
        list(stream.catches(kind, results.rows["alarm"])),
        results.contributors(),
    )
    named = [
        sensor in [each.sensor for each in contributors.get(row, [])[:2]]
        for sensor, row in catches
        if row is not None
    ]
    return {kind: len(catches), f"{kind}_caught": len(named), f"{kind}_named": sum(named)}


def lost_power(tuning=TUNING):
    """A turbine with a year of history loses 40% of its power in April and May."""
    stream = load("wind/R80736")
    times, values = stream.readings.times, stream.readings.values.copy()
    year, start, end = np.array(["2015-01", "2015-04", "2015-06"], "datetime64[us]").astype(int)
    values[(start <= times) & (times < end), stream.readings.sensors.index("P_avg")] *= 0.6
    split = int((times < year).sum())
    rows = monitored(replace(stream.readings, values=values), split, tuning).results.rows
    stream, times = replace(stream, history_rows=split), times[split:]
    pages, flagged = times[stream.pages(rows["alarm"])], rows["alarm"] | rows["drift"]
    return {
        "days_to_page": (pages[pages >= start].min(initial=end) - start) / DAY,
        "during": flagged[(start <= times) & (times < end)].mean(),
        "before": flagged[times < start].mean(),
    }
