"""One asset's trends, whole: what the API, `replay` and `Monitor` all give."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any

import numpy as np

from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import Window
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import LogEntry, State
from tailchain.monitor.trends.expectation import means_by
from tailchain.monitor.trends.outlook import outlook, rounded
from tailchain.monitor.trends.settling import recent_values, settle
from tailchain.monitor.trends.siblings import Profile
from tailchain.monitor.trends.summary import (
    DAYS_TO_A_POINT,
    MOST_SENSORS,
    LeadingTrend,
    SensorTrend,
    TrendSummary,
)
from tailchain.monitor.trends.tables import DAY, NO_DAYS, Days, date_of
from tailchain.monitor.trends.tally import unfinished

_POINTS = 30


@dataclass(frozen=True, slots=True)
class TrendRow:
    asset: str
    sensor: str
    day: date
    actual: float
    expected: float
    deviation: float
    readings: int


@dataclass(frozen=True)
class Trends:
    sensors: tuple[str, ...]
    days: Days
    outlook: list[SensorTrend]
    profile: Profile
    limits: Mapping[str, float]
    log: Sequence[LogEntry]

    def charted(self) -> list[str]:
        """Every sensor that has a day, the most pressing first."""
        known = np.flatnonzero((~np.isnan(self.days.deviations)).any(axis=0))
        pressing = (each.sensor for each in self.outlook)
        return list(dict.fromkeys([*pressing, *(self.sensors[at] for at in known)]))

    def rows(self, asset: str, only: str | None = None) -> list[TrendRow]:
        """By sensor, and then by day."""
        days, rows = self.days, []
        dates = [date_of(number) for number in days.numbers]
        for column, name in enumerate(self.sensors[: days.counts.shape[1]]):
            parts = (e[:, column].tolist() for e in (days.actual, days.deviations, days.counts))
            for day, mean, off, count in zip(dates, *parts, strict=True):
                if only in (None, name) and not math.isnan(off):
                    levels = rounded(mean), rounded(mean - off), rounded(off)
                    rows.append(TrendRow(asset, name, day, *levels, int(count)))
        return rows

    def summary(self, stamp: int) -> TrendSummary:
        if not self.outlook:
            return TrendSummary(stamp=stamp)
        first, numbers = self.outlook[0], self.days.numbers
        ages = (numbers[-1] - numbers) // DAYS_TO_A_POINT
        own = self.days.deviations[ages < _POINTS][:, [self.sensors.index(first.sensor)]]
        points = means_by(ages[ages < _POINTS], own)[::-1, 0]
        series = tuple(None if np.isnan(each) else float(f"{each:.3g}") for each in points)
        known = {each.name: getattr(first, each.name) for each in fields(first)}
        leading = LeadingTrend(**known, day=date_of(numbers[-1]), series=series)
        return TrendSummary(leading, tuple(self.outlook[:MOST_SENSORS]), stamp)


def trends_now(
    window: Window, state: State, summary: ModelSummary | None, settings: AssetSettings
) -> Trends:
    """Up to the latest reading."""
    if summary is None:
        return Trends(state.current.sensors, NO_DAYS, [], Profile(), {}, ())
    hours = window.hours.then(unfinished(state.clock, state.trackers, int(state.live["seq"][0])))
    return trends_in(replace(window, hours=hours), state, summary, settings)


def trends_in(
    window: Window, state: State, summary: ModelSummary, settings: AssetSettings
) -> Trends:
    """Up to the window's latest hour."""
    sensors = state.current.sensors
    window = settle(window, state, summary, settings, today_too=True)
    live, days = state.live[0], window.days
    if live["readings"]:  # A stray timestamp from the future must not pass for the present.
        days = days[days.numbers <= live["time"] // DAY + 1]
    profile = Profile.of(sensors, settings, recent_values(window, state, summary, settings))
    found = outlook(days[days.seqs > state.current.rules.start], sensors, settings)
    return Trends(sensors, days, found, profile, settings.limits, state.archive.log)


def stamp_of(state: State, summary: ModelSummary, settings: AssetSettings) -> int:
    """Changes with the day, and with all else that makes a summary out of date."""
    named = (settings.context, settings.ignore, settings.limits, settings.least_deviations)
    day = int(state.live["time"][0]) // DAY
    return zlib.crc32(repr((day, state.current.revision, summary.start, named)).encode())


def trend_columns(rows: Sequence[TrendRow]) -> dict[str, list[Any]]:
    return {each.name: [getattr(row, each.name) for row in rows] for each in fields(TrendRow)}
