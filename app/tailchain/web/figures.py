"""The parts of a chart over time, as plain plotly JSON.

Plotly reads markup in its labels, so a figure never holds a user's text: captions do.
Times are milliseconds since 1970, which `static/plot.js` turns into a time zone's clock.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.monitor.episodes import Episode
from tailchain.web.thinning import after_gaps, extremes, merged

Json = dict[str, Any]

_MUTED, _GRID = "#566070", "#e9ecf0"
MEASURED = {"color": "#2563a8", "width": 1.3}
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
_MOST_NUMBERED = 8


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
        spans.setdefault(kind, []).append((each.start, within[1] if each.end is None else each.end))
    return [trace for kind in spans for trace in band(kind, np.array(spans[kind]), within)]


def episode_numbers(episodes: Sequence[Episode], within: tuple[int, int]) -> list[Json]:
    first, last = within
    seen = [each for each in episodes if each.start <= last and (each.end or last) >= first]
    above = {"y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
    labels = [above | {"x": max(each.start, first) // 1000, "text": f"#{each.id}"} for each in seen]
    return labels if len(labels) <= _MOST_NUMBERED else []


def limit(level: float) -> Json:
    across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1}
    return across | {"y0": level, "y1": level, "line": _LIMIT}


def figure(
    traces: list[Json], within: tuple[int, int], y_axis: Json | None = None, **layout: Any
) -> Json:
    # Raised exponents need inline styles, which the Content-Security-Policy refuses.
    axis = {"gridcolor": _GRID, "zeroline": False, "exponentformat": "e"}
    margin = max((within[1] - within[0]) // 200_000, 1)
    span = [within[0] // 1000 - margin, within[1] // 1000 + margin]
    common = {
        "xaxis": axis | {"type": "date", "range": span, "linecolor": "#c9cfd7"},
        "yaxis": axis | {"fixedrange": True, "nticks": 6, "automargin": True} | (y_axis or {}),
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        "margin": {"l": 52, "r": 12, "t": 18, "b": 38},
        "font": {"color": _MUTED, "size": 11},
        "hovermode": "x unified",
        "showlegend": False,
    }
    return {"data": traces, "layout": common | layout}


def _rounded(values: Floats) -> list[float | None]:
    """Short numbers that still show a small signal on a large offset."""
    spread = float(np.ptp(values)) if len(values) else 0.0
    offset = float(np.abs(values).max()) / spread if spread else 1e4
    digits = min(4 + int(np.log10(max(offset, 1))), 17)
    return [float(f"{value:.{digits}g}") for value in values.tolist()]
