"""Charts and table rows for `Diagnostics`. They hold numbers only, never a user's text."""

from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from tailchain.detection.arrays import Floats, Ints
from tailchain.detection.distributions.families import plotting_positions
from tailchain.detection.table.diagnostics import Diagnostics
from tailchain.detection.table.points import sample_rows
from tailchain.detection.table.tail import P_THRESHOLD

_BLUE, _RED, _GREY = "#2563a8", "#c62828", "#8a94a0"
_CHAIN_COLOURS = (_BLUE, "#2e8b6f", "#8459b3", "#b58a1b", "#3aa0b8", _GREY)
_QQ_POINTS = 300
_CHAINED_POINTS = 3000
_BREAKS = 300


class FitRow(NamedTuple):
    family: str
    parameters: str
    r2: str
    chosen: bool


def fit_rows(found: Diagnostics) -> list[FitRow]:
    return [
        FitRow(
            fit.name.replace("_", " "),
            ", ".join(f"{name} {value:.4g}" for name, value in fit.named_params.items()),
            f"{fit.r2:.4f}",
            fit is found.chosen,
        )
        for fit in found.fits
    ]


def figures(found: Diagnostics, row_numbers: Ints | None = None) -> dict[str, Any]:
    """Plotly figures by name. `row_numbers` label the points; by default they count from 1."""
    numbers = np.arange(len(found.plane)) + 1 if row_numbers is None else row_numbers
    charts = {"chains": _chains(found, numbers)}
    if found.chosen:
        charts |= {"histogram": _histogram(found), "qq": _qq(found)}
    if found.sweep:
        charts |= {"sweep_flags": _sweep_flags(found), "sweep_fit": _sweep_fit(found)}
    return charts


def _figure(title: str, x: str, y: str, traces: list[Any], **layout: Any) -> Any:
    figure = go.Figure(traces)
    figure.update_layout(
        template="none",
        title={"text": title, "x": 0, "xref": "paper", "font": {"size": 15}},
        xaxis={"title": {"text": x}, "zeroline": False, "automargin": True},
        yaxis={"title": {"text": y}, "zeroline": False, "automargin": True},
        legend={"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0},
        margin={"l": 60, "r": 20, "t": 40, "b": 80},
        font={"family": "system-ui, sans-serif"},
        height=360,
    )
    return figure.update_layout(**layout)


def _line(x: Any, y: Any, name: str, colour: str, **more: Any) -> Any:
    return go.Scatter(x=x, y=y, name=name, mode="lines", line={"color": colour}, **more)


def _histogram(found: Diagnostics) -> Any:
    assert found.chosen
    shown = found.distances[0], float(np.quantile(found.distances, 0.998, method="higher"))
    counts, edges = np.histogram(found.distances, min(60, 5 + len(found.distances) // 20), shown)
    density = counts / len(found.distances) / np.diff(edges)
    grid = np.linspace(edges[0], edges[-1], 200)
    bars = go.Bar(x=(edges[1:] + edges[:-1]) / 2, y=density, name="Seen", marker_color=_GREY)
    curve = _line(grid, found.chosen.pdf(grid), found.chosen.name.replace("_", " "), _BLUE)
    title = "Distances and the fitted density"
    limits = [0, 1.25 * density.max()]
    return _figure(title, "Distance", "Density", [bars, curve], bargap=0.05, yaxis_range=limits)


def _qq(found: Diagnostics) -> Any:
    assert found.chosen
    count = len(found.distances)
    # Dense at the top, where p-values are read.
    from_top = np.unique(np.geomspace(1, count, _QQ_POINTS).round().astype(int))
    seen = found.distances[-from_top]
    fitted = found.chosen.isf(plotting_positions(count)[-from_top])
    dots = go.Scatter(x=fitted, y=seen, name="Seen", mode="markers", marker_color=_BLUE)
    ends = [seen[-1], seen[0]]
    scale = "log" if found.chosen.on_log else "linear"
    return _figure(
        f"QQ plot, R² {found.chosen.r2:.4f}", "Fitted distance", "Seen distance",
        [_line(ends, ends, "Perfect fit", _GREY), dots], xaxis_type=scale, yaxis_type=scale,
    )  # fmt: skip


def _sweep_flags(found: Diagnostics) -> Any:
    ks = [at.k for at in found.sweep]
    traces = [
        _line(ks, [at.small_p_share for at in found.sweep], f"p below {P_THRESHOLD}", _BLUE),
        _line(ks, [at.unchained_share for at in found.sweep], "In no PCOD chain", _RED),
    ]
    axis = {"tickformat": ".1%", "rangemode": "tozero"}
    return _figure("Rows flagged at each k", "k", "Share of rows", traces, yaxis=axis)


def _sweep_fit(found: Diagnostics) -> Any:
    ks = [at.k for at in found.sweep]
    names = [(at.family or "").replace("_", " ") for at in found.sweep]
    traces = [
        _line(ks, [at.r2 for at in found.sweep], "Best QQ R²", _BLUE, text=names),
        _line(ks, [at.median_distance for at in found.sweep], "Median distance", _GREY, yaxis="y2"),
    ]
    right = {"overlaying": "y", "side": "right", "showgrid": False, "automargin": True}
    right |= {"title": {"text": "Median distance"}, "tickmode": "auto"}
    return _figure("Fit and distance at each k", "k", "QQ R²", traces, yaxis2=right)


def _dots(points: Floats, name: str, marker: dict[str, Any], text: list[str]) -> Any:
    return go.Scatter(
        x=points[:, 0], y=points[:, 1], name=name, mode="markers", marker=marker, text=text,
        hoverinfo="text",
    )  # fmt: skip


def _chains(found: Diagnostics, numbers: Ints) -> Any:
    labels, breaks, plane = found.chains.labels, found.breaks, found.plane
    chained, loose = np.flatnonzero(labels >= 0), np.flatnonzero(labels < 0)
    chained = chained[sample_rows(len(chained), _CHAINED_POINTS)]
    largest = np.argsort(-found.chains.sizes, kind="stable")[: len(_CHAIN_COLOURS) - 1]
    groups = [(f"Chain {c + 1} ({found.chains.sizes[c]:,})", labels[chained] == c) for c in largest]
    groups.append(("Other chains", ~np.isin(labels[chained], largest)))
    traces = []
    for (name, inside), colour in zip(groups, _CHAIN_COLOURS, strict=False):
        if len(rows := chained[inside]):
            text = [f"{numbers[row]}: chain {labels[row] + 1}" for row in rows]
            traces.append(_dots(plane[rows], name, {"color": colour, "size": 4}, text))

    if len(breaks.points):
        worst = np.argsort(-breaks.ratios)[:_BREAKS]
        shown, anchors = breaks.points[worst], breaks.anchors[worst]
        text = [
            f"{numbers[point]}: its link to {numbers[anchor]} is {ratio:.3g} × the mean link"
            for point, anchor, ratio in zip(shown, anchors, breaks.ratios[worst], strict=True)
        ]
        gaps = np.full((len(shown), 2), np.nan)
        links = np.stack([plane[shown], plane[anchors], gaps], axis=1).reshape(-1, 2)
        link_style = {"line_width": 1, "line_dash": "dot", "hoverinfo": "skip"}
        traces.append(_line(links[:, 0], links[:, 1], "Broken link", _RED, **link_style))
    else:
        shown = loose[sample_rows(len(loose), _CHAINED_POINTS)]
        text = [str(number) for number in numbers[shown]]
    if len(shown):
        marker = {"color": _RED, "size": 8, "symbol": "x"}
        traces.append(_dots(plane[shown], f"In no chain ({len(loose):,})", marker, text))
    axis = "Principal component" if found.projected else "Scaled column"
    return _figure(f"Chains, γ = {found.gamma:.3g}", f"{axis} 1", f"{axis} 2", traces, height=520)
