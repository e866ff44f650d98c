"""The parts of a chart, as plain plotly JSON.

Plotly reads markup in its labels, so a figure never holds a user's text: captions do.
Times are milliseconds since 1970, which `static/plot.js` turns into a time zone's clock.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tailchain.detection.arrays import Floats, Ints
from tailchain.monitor.episodes import Episode
from tailchain.web.thinning import after_gaps, extremes, merged

Json = dict[str, Any]

_MUTED, _GRID = "#566070", "#e9ecf0"
BLUE, RED, GREY = "#2563a8", "#c62828", "#8a94a0"
MEASURED = {"color": BLUE, "width": 1.3}
EXPECTED = {"color": _MUTED, "width": 1, "dash": "2px,2px"}
_LIMIT = {"color": _MUTED, "width": 1, "dash": "6px,4px"}
# Colour, hatching, and the part of the chart's height that is covered. The keys match the CSS.
_BANDS = {
    "warning": ("217,138,0", "", 0, 1),
    "critical": ("198,40,40", "/", 0, 1),
    "accepted": ("110,120,135", ".", 0, 1),
    "drift": ("112,72,168", "", 0.975, 1),
    "labelled": ("28,36,48", "", 0, 0.025),
}
_BANDS_ACROSS = 600
_NUMBERS_ACROSS = 8  # as many as fit side by side on a phone
# Raised exponents need inline styles, which the Content-Security-Policy refuses.
_AXIS = {"gridcolor": _GRID, "zeroline": False, "exponentformat": "e"}
_LAYOUT = {"font": {"color": _MUTED, "size": 11}, "showlegend": False}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str  # says in words what the figure shows
    figure: Json


def line(name: str, times: Ints, values: Floats, style: Json, most: int) -> list[Json]:
    """A thinned line that breaks at gaps, with a dot for each reading that stands alone."""
    known = np.isfinite(values)
    times, values = times[known], values[known]
    resumed = after_gaps(times)
    rows = np.unique(np.concatenate([extremes(values, most), resumed - 1, resumed]))
    breaks = np.searchsorted(rows, resumed)
    x, y = (times[rows] // 1000).tolist(), _rounded(values[rows])
    edges = np.concatenate([[0], breaks, [len(rows)]])
    alone = edges[:-1][np.diff(edges) == 1]
    dots: Json = {"x": [x[at] for at in alone], "y": [y[at] for at in alone], "mode": "markers"}
    dots["marker"] = {"color": style["color"], "size": 4}
    for place in breaks[::-1]:
        x.insert(place, None)
        y.insert(place, None)
    traces = [{"x": x, "y": y, "mode": "lines", "line": style}, *([dots] if len(alone) else [])]
    return [trace | {"name": name, "hovertemplate": "%{y}"} for trace in traces]


def band(kind: str, spans: Ints, within: tuple[int, int]) -> list[Json]:
    """Shading as one trace, since plotly slows down with many shapes."""
    spans = spans[(spans[:, 1] >= within[0]) & (spans[:, 0] <= within[1])].clip(*within)
    spans = merged(spans, (within[1] - within[0]) / _BANDS_ACROSS)
    if not len(spans):
        return []
    colour, hatching, bottom, top = _BANDS[kind]
    fill = f"rgba({colour},{0.07 if top - bottom == 1 else 0.8})"
    pattern = {"shape": hatching, "bgcolor": fill, "fgcolor": f"rgba({colour},0.2)", "size": 12}
    corners = [(start, start, end, end, None) for start, end in (spans // 1000).tolist()]
    trace = {
        "name": kind,
        "x": [time for box in corners for time in box],
        "y": [bottom, top, top, bottom, None] * len(spans),
        "yaxis": "y2",
        "mode": "lines",
        "line": {"color": f"rgba({colour},0.45)", "width": 1},  # a brief one still shows
        "fill": "toself",
        "fillcolor": fill,
        "fillpattern": pattern | {"solidity": 0.08},
        "hoverinfo": "skip",
    }
    return [trace]


def episode_bands(episodes: Sequence[Episode], within: tuple[int, int]) -> list[Json]:
    spans: dict[str, list[tuple[int, int]]] = {}
    for each in episodes:
        kind = "accepted" if each.verdict == "normal" else each.severity
        end = within[1] if each.quiet_since is None else each.quiet_since
        spans.setdefault(kind, []).append((each.start, end))
    return [trace for kind in spans for trace in band(kind, np.array(spans[kind]), within)]


def episode_numbers(episodes: Sequence[Episode], within: tuple[int, int]) -> list[Json]:
    """Where numbers would overprint, the worst episode's is kept."""
    first, last = within
    places: dict[int, int] = {}
    for each in sorted(episodes, key=lambda each: -each.peak_level):
        place = min(max(each.start, first), last)
        clear = all(
            abs(place - other) * _NUMBERS_ACROSS > last - first for other in places.values()
        )
        if clear and each.start <= last and (each.quiet_since or last) >= first:
            places[each.id] = place
    above = {"y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
    return [above | {"x": place // 1000, "text": f"#{number}"} for number, place in places.items()]


def peak(time: int, value: float) -> Json:
    ring = {"color": "#1c2430", "size": 9, "symbol": "circle-open", "line": {"width": 2}}
    return dots("Peak", [time // 1000], [value], "") | {"marker": ring, "cliponaxis": False}


def upright(place: float) -> Json:
    down = {"type": "line", "yref": "paper", "y0": 0, "y1": 1}
    return down | {"x0": place, "x1": place, "line": _LIMIT}


def limit(level: float) -> Json:
    across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1}
    return across | {"y0": level, "y1": level, "line": _LIMIT}


def figure(
    traces: list[Json], within: tuple[int, int], y_axis: Json | None = None, **layout: Any
) -> Json:
    margin = max((within[1] - within[0]) // 200_000, 1)
    span = [within[0] // 1000 - margin, within[1] // 1000 + margin]
    common = {
        "xaxis": _AXIS | {"type": "date", "range": span, "linecolor": "#c9cfd7"},
        "yaxis": _AXIS | {"fixedrange": True, "nticks": 6, "automargin": True} | (y_axis or {}),
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        "margin": {"l": 52, "r": 12, "t": 18, "b": 38},
        "hovermode": "x unified",
    }
    return {"data": traces, "layout": _LAYOUT | common | layout}


def path(name: str, x: ArrayLike, y: ArrayLike, colour: str) -> Json:
    return _trace(name, x, y) | {"mode": "lines", "line": {"color": colour}}


def dots(name: str, x: ArrayLike, y: ArrayLike, colour: str) -> Json:
    return _trace(name, x, y) | {"mode": "markers", "marker": {"color": colour, "size": 4}}


def log_scale(ratio: float) -> Json:
    """For values up to `ratio` times the least. Plotly's own way labels 20 and 200 as "2"."""
    return {"type": "log", "minorloglabels": "complete", "dtick": "D2" if ratio < 300 else 1}


def plain_figure(
    traces: list[Json], x: str, y: str, scale: Json | None = None, **layout: Any
) -> Json:
    """A figure that is not over time. `x` and `y` name its axes."""
    axis = _AXIS | {"automargin": True} | (scale or {})
    common = {
        "xaxis": axis | {"title": {"text": x}},
        "yaxis": axis | {"title": {"text": y}},
        "margin": {"l": 52, "r": 12, "t": 12, "b": 42},
    }
    return {"data": traces, "layout": _LAYOUT | common | layout}


def _trace(name: str, x: ArrayLike, y: ArrayLike) -> Json:
    across, up = (np.where(np.isfinite(each), each, np.array(None)).tolist() for each in (x, y))
    return {"name": name, "x": across, "y": up}


def _rounded(values: Floats) -> list[float | None]:
    """Short numbers that still show a small signal on a large offset."""
    spread = float(np.ptp(values)) if len(values) else 0.0
    offset = float(np.abs(values).max()) / spread if spread else 1e4
    digits = min(4 + int(np.log10(max(offset, 1))), 17)
    return [float(f"{value:.{digits}g}") for value in values.tolist()]
