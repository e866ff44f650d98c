"""The charts of an asset's trends, for the page and for the replay report alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.monitor.episodes import Episode
from tailchain.monitor.state import LogEntry
from tailchain.monitor.trends.outlook import PRESENT_DAYS
from tailchain.monitor.trends.report import Trends
from tailchain.monitor.trends.summary import DaysToLimit, SensorTrend
from tailchain.monitor.trends.tables import DAY, KEPT_DAYS
from tailchain.web import figures
from tailchain.web.charts import KEY
from tailchain.web.figures import EXPECTED, GREY, MEASURED, RED, Chart, Json
from tailchain.words.trends import heading_for, verdict_of

_DAILY = {"color": GREY, "width": 0.7}
_WEEKLY = MEASURED | {"width": 2}
_OVERHAUL = {"color": "#1c2430", "width": 1.5}
_NAMES = KEY | {
    "overhaul": "Overhaul",
    "action": "Action",
    "reaching": "When it may reach its limit",
}


@dataclass(frozen=True)
class SensorCharts:
    sensor: str
    verdict: str
    tone: str
    text: str
    charts: list[Chart]


@dataclass(frozen=True)
class TrendCharts:
    sensors: list[SensorCharts]
    key: dict[str, str]  # the kinds of mark in use, with their names


def draw_trends(trends: Trends, sensors: Sequence[str], episodes: Sequence[Episode]) -> TrendCharts:
    if not sensors:
        return TrendCharts([], {})
    days, outlook = trends.days, {each.sensor: each for each in trends.outlook}
    days = days[days.numbers > days.numbers[-1] - KEPT_DAYS]
    times = days.numbers * DAY
    within = int(times[0]), int(times[-1]) + DAY
    marks = figures.episode_bands(episodes, within) + _actions(trends.log, within)
    drawn = []
    for name in sensors:
        trend, column = outlook.get(name), trends.sensors.index(name)
        deviations = days.deviations[:, column].astype(float)
        actual = days.actual[:, column].astype(float)
        charts = [
            _levels(times, actual, deviations, marks, trends.limits.get(name), trend),
            _deviations(times, deviations, marks, within),
        ]
        verdict = verdict_of(trend) if trend else ("No recent days", "quiet")
        drawn.append(SensorCharts(name, *verdict, heading_for(trend) if trend else "", charts))
    used = {t["name"] for each in drawn for chart in each.charts for t in chart.figure["data"]}
    return TrendCharts(drawn, {kind: name for kind, name in _NAMES.items() if kind in used})


def _levels(
    times: Ints, actual: Floats, deviations: Floats, marks: list[Json], limit: float | None,
    trend: SensorTrend | None,
) -> Chart:  # fmt: skip
    traces = figures.line("Actual", times, actual, MEASURED, KEPT_DAYS)
    traces += figures.line("Expected", times, actual - deviations, EXPECTED, KEPT_DAYS)
    end, ahead = int(times[-1]) + DAY, trend.days_to_limit if trend else None
    if ahead and ahead.latest != 0:
        traces.append(_reaching(int(times[-1]), ahead))
        end = max(end, traces[-1]["x"][-1] * 1000)
    shapes = [] if limit is None else [figures.limit(limit)]
    caption = "" if limit is None else "The dashed line is the limit."
    figure = figures.figure([*traces, *marks], (int(times[0]), end), shapes=shapes)
    return Chart("Daily mean", caption, figure)


def _reaching(today: int, ahead: DaysToLimit) -> Json:
    last = min(ahead.latest or np.inf, 3 * ahead.likely + 1)
    ends = [int(today + days * DAY) // 1000 for days in (ahead.earliest, last)]
    bar = {"mode": "lines", "line": {"color": RED, "width": 5}, "hoverinfo": "skip"}
    return {"name": "reaching", "x": ends, "y": [ahead.limit] * 2} | bar


def _deviations(
    times: Ints, deviations: Floats, marks: list[Json], within: tuple[int, int]
) -> Chart:
    known = ~np.isnan(deviations)
    times, deviations = times[known], deviations[known]
    sums, ends = np.append(0, deviations.cumsum()), np.arange(len(times)) + 1
    starts = np.searchsorted(times, times - PRESENT_DAYS * DAY, "right")
    weekly = (sums[ends] - sums[starts]) / (ends - starts)
    traces = figures.line("Day", times, deviations, _DAILY, KEPT_DAYS)
    traces += figures.line("Week", times, weekly, _WEEKLY, KEPT_DAYS)
    figure = figures.figure([*traces, *marks], within, shapes=[figures.limit(0)])
    return Chart("Actual less expected", "By the day, and over the week before.", figure)


def _actions(log: Sequence[LogEntry], within: tuple[int, int]) -> list[Json]:
    """Only an action's kind is named, since a figure holds no user's text."""
    undone = {each.undoes for each in log}
    shown = [e for e in log if within[0] <= e.time <= within[1] and e.id not in undone]
    overhauls = [each.time // 1000 for each in shown if each.action == "overhaul"]
    others = [each for each in shown if each.action not in ("overhaul", "undo")]
    uprights = {
        "name": "overhaul",
        "x": [time for each in overhauls for time in (each, each, None)],
        "y": [0, 1, None] * len(overhauls),
        "mode": "lines",
        "line": _OVERHAUL,
        "hoverinfo": "skip",
    }
    flags = {
        "name": "action",
        "x": [each.time // 1000 for each in others],
        "y": [0.03] * len(others),
        "text": [each.action.replace("_", " ") for each in others],
        "mode": "markers",
        "marker": {"symbol": "triangle-up", "size": 8, "color": _OVERHAUL["color"]},
        "hovertemplate": "%{text}",
    }
    return [each | {"yaxis": "y2"} for each in (uprights, flags) if each["x"]]
