"""The charts of an asset over time, for the page and for the replay report alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.model import Model
from tailchain.monitor.readings import Readings
from tailchain.monitor.stream.scoring import SMALL_P
from tailchain.web import figures
from tailchain.web.figures import EXPECTED, MEASURED, Chart, Json
from tailchain.web.thinning import drawable, extremes, stretches
from tailchain.web.watched import watched_line
from tailchain.words.sentences import count, numbers

SMALLEST_P = 1e-12
_LOG_FROM = 8  # times the alarm distance
# An expected value costs a pass over the whole reference, so wide assets get fewer of them.
_REFERENCE_CELLS_A_POINT = 50_000
_FEWEST_EXPECTED = 40
KEY = {
    "warning": "Warning",
    "critical": "Critical",
    "accepted": "Accepted as normal",
    "Peak": "The episode's peak",
    "drift": "Drift (top edge)",
    "labelled": "Labelled faulty (bottom edge)",
}


@dataclass(frozen=True)
class Recording:
    readings: Readings
    results: Records  # one for each reading
    episodes: Sequence[Episode]
    model: Model | None
    labels: Ints | None = None  # 1 where faulty


@dataclass(frozen=True)
class Charts:
    scores: list[Chart]
    sensors: list[Chart]
    key: dict[str, str]  # the kinds of shading in use, with their names
    caption: str


def draw(
    recording: Recording,
    sensors: Sequence[str],
    points: int,
    rows: Ints | None = None,
    peak_of: Episode | None = None,
) -> Charts:
    """Chart the scores and some sensors, with about `points` points on each line.

    `rows` limits it to some readings, given in time order. `peak_of` has its peak marked, with the
    numbers that the episode itself records.
    """
    strays = 0
    if rows is None:
        rows = drawable(recording.results["time"])
        strays = len(recording.results) - len(rows)
    if not len(rows):
        return Charts([], [], {}, "No readings to show yet.")
    results = recording.results[rows]
    times = results["time"]
    within = int(times[0]), int(times[-1])
    shading = figures.episode_bands(recording.episodes, within)
    strips = figures.band("drift", stretches(times, results["drift"]), within)
    if recording.labels is not None:
        strips += figures.band("labelled", stretches(times, recording.labels[rows] == 1), within)
    caption = f"{count(len(rows), 'reading')}."
    if np.isnan(results["distance"]).all():
        caption += " None has been scored."
    if len(rows) > points:
        caption += " Lines keep the lowest and highest of each stretch."
    if strays:
        caption += f" Left out: {count(strays, 'reading')} with a far-off timestamp."
    if peak_of and not within[0] <= peak_of.peak_time <= within[1]:
        peak_of = None
    used = {trace["name"] for trace in shading + strips} | ({"Peak"} if peak_of else set())
    return Charts(
        _scores(recording, results, shading + strips, points, peak_of),
        _sensors(recording, rows, times, sensors, shading, points, peak_of),
        {kind.lower(): name for kind, name in KEY.items() if kind in used},
        caption,
    )


def blamed_first(sensors: Sequence[str], episodes: Sequence[Episode]) -> list[str]:
    """The sensors, led by those responsible for `episodes`, in the order given."""
    blamed = [
        name
        for each in episodes
        for name in (*(part.sensor for part in each.contributors), *each.sensors)
    ]
    known = set(sensors)
    return [name for name in dict.fromkeys([*blamed, *sensors]) if name in known]


def _scores(
    recording: Recording,
    results: Records,
    shading: list[Json],
    points: int,
    peak_of: Episode | None,
) -> list[Chart]:
    times, distances, p_values = results["time"], results["distance"], results["p_value"]
    if not np.isfinite(distances).any():
        return []
    within, caption, limits, marks = (int(times[0]), int(times[-1])), "", [], []
    if peak_of:
        caption = f"{numbers(peak_of.peak_distance)[0]} at the peak of episode {peak_of.id}. "
        marks = [figures.peak(peak_of.peak_time, peak_of.peak_distance)]
    scale: Json = {"rangemode": "tozero"}
    if recording.model:
        threshold = recording.model.summary.alarm_distance
        limits = [figures.limit(threshold)]
        caption += f"The dashed line is the lowest alarm threshold, {numbers(threshold)[0]}."
        if np.nanmax(distances) > _LOG_FROM * threshold:
            scale = figures.log_scale(np.inf)
            distances = np.maximum(distances, threshold / 100)
    distance = figures.figure(
        [*figures.line("Distance", times, distances, MEASURED, points), *marks, *shading],
        within,
        scale,
        shapes=limits,
        annotations=figures.episode_numbers(recording.episodes, within),
    )
    p_axis = {"type": "log", "range": [np.log10(SMALLEST_P).item() - 1, 0.8]}
    p_axis |= {"tickvals": [1, SMALL_P, 1e-4, 1e-8, SMALLEST_P], "hoverformat": ".2~g"}
    p_axis["ticktext"] = ["1", f"{SMALL_P:g}", "1e-4", "1e-8", f"≤{SMALLEST_P:g}"]
    floored = np.maximum(p_values, SMALLEST_P)
    p_value = figures.figure(
        [*figures.line("p-value", times, floored, MEASURED, points), *shading],
        within,
        p_axis,
        shapes=[figures.limit(SMALL_P)],
    )
    p_caption = f"{SMALL_P:.0%} of healthy readings should fall below the dashed line."
    return [Chart("Distance from healthy", caption, distance), Chart("p-value", p_caption, p_value)]


def _sensors(
    recording: Recording,
    rows: Ints,
    times: Ints,
    sensors: Sequence[str],
    shading: list[Json],
    points: int,
    peak_of: Episode | None,
) -> list[Chart]:
    readings, within = recording.readings, (int(times[0]), int(times[-1]))
    columns = [readings.sensors.index(name) for name in sensors]
    lines = [
        watched_line(name, times, readings.values[rows, column], recording.model)
        for name, column in zip(sensors, columns, strict=True)
    ]
    drawn = np.concatenate([np.arange(0), *(extremes(each, points) for each, _ in lines)])
    asked, expected = _expected(recording, rows, np.unique(drawn), points)
    charts = []
    for name, column, (values, remark) in zip(sensors, columns, lines, strict=True):
        traces = figures.line("Measured", times, values, MEASURED, points)
        if np.isfinite(expected[:, column]).any():
            traces += figures.line("Expected", times[asked], expected[:, column], EXPECTED, points)
        caption = "No values."
        if np.isfinite(values).any():
            caption = "From {} to {}.".format(*numbers(*np.nanquantile(values, [0, 1])))
        if recording.model and name not in recording.model.summary.sensors:
            caption += " Not watched."
        for part in peak_of.contributors if peak_of else ():
            if peak_of and part.sensor == name:
                caption = "{} at the peak, expected {}.".format(*numbers(part.value, part.expected))
                traces.append(figures.peak(peak_of.peak_time, part.value))
        charts.append(Chart(name, caption + remark, figures.figure([*traces, *shading], within)))
    return charts


def _expected(recording: Recording, rows: Ints, asked: Ints, points: int) -> tuple[Ints, Floats]:
    """Expected values at the `asked` places in `rows`, or at as many as are affordable."""
    model, readings = recording.model, recording.readings
    if model is None or not len(asked):
        return asked, np.full((len(asked), len(readings.sensors)), np.nan)
    cells = model.summary.reference_rows * len(model.summary.sensors)
    most = max(points * _REFERENCE_CELLS_A_POINT // cells, _FEWEST_EXPECTED)
    asked = asked[np.linspace(0, len(asked) - 1, min(most, len(asked))).round().astype(int)]
    expected = model.expected(readings.sensors, readings.values[rows[asked]])
    expected[np.isnan(recording.results["distance"][rows[asked]])] = np.nan  # such as when stopped
    return asked, expected
