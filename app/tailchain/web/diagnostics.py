"""Charts of a fitted distribution and of other values of k, for the page and the scan report."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.detection.distributions.families import FamilyFit, plotting_positions
from tailchain.detection.table.diagnostics import AtK
from tailchain.web.figures import (
    BLUE,
    GREY,
    Chart,
    Json,
    dots,
    log_scale,
    path,
    plain_figure,
    upright,
)

_QQ_POINTS = 300
_LOG_FROM = 30  # the largest distance over the smallest


class FitRow(NamedTuple):
    family: str
    parameters: str
    r2: str
    in_use: bool


def fit_rows(fits: Sequence[FamilyFit], in_use: str | None) -> list[FitRow]:
    return [
        FitRow(
            fit.name.replace("_", " "),
            ", ".join(f"{name} {value:.4g}" for name, value in fit.named_params.items()),
            f"{fit.r2:.4f}",
            fit.name == in_use,
        )
        for fit in sorted(fits, key=lambda fit: -fit.r2)
    ]


def fit_charts(
    distances: Floats, family: str, distances_at: Callable[[Floats], Floats]
) -> list[Chart]:
    """Distances against the distribution in use, which gives the distance at each p-value."""
    distances, name = np.sort(distances), family.replace("_", " ")
    if not np.ptp(distances):
        return []
    return [_histogram(distances, name, distances_at), _qq(distances, name, distances_at)]


def _histogram(distances: Floats, name: str, distances_at: Callable[[Floats], Floats]) -> Chart:
    shown = distances[0], float(np.quantile(distances, 0.998, method="higher"))
    counts, edges = np.histogram(distances, min(60, 5 + len(distances) // 20), shown)
    middles, chances = (edges[1:] + edges[:-1]) / 2, plotting_positions(5000)
    predicted = -np.diff(np.interp(edges, distances_at(chances), chances)) * len(distances)
    bars: Json = {"type": "bar", "x": middles.tolist(), "y": counts.tolist(), "name": "Seen"}
    traces = [bars | {"marker": {"color": "#b9c1cb"}}, path("In use", middles, predicted, BLUE)]
    caption = f"The bars were seen. The line is the {name} distribution in use."
    return Chart("Distances", caption, plain_figure(traces, "Distance", "Count", bargap=0.05))


def _qq(distances: Floats, name: str, distances_at: Callable[[Floats], Floats]) -> Chart:
    # Dense at the top, where p-values are read.
    from_top = np.unique(np.geomspace(1, len(distances), _QQ_POINTS).round().astype(int))
    seen = distances[-from_top]
    predicted = distances_at(plotting_positions(len(distances))[-from_top])
    ends = seen[[-1, 0]]
    traces = [path("Perfect fit", ends, ends, GREY), dots("Seen", predicted, seen, BLUE)]
    log = min(seen[-1], predicted[-1]) > 0 and seen[0] > _LOG_FROM * seen[-1]
    scale = log_scale(seen[0] / seen[-1]) if log else None
    figure = plain_figure(traces, "Predicted distance", "Seen distance", scale)
    return Chart("QQ plot", f"Dots lie on the line where the {name} distribution is right.", figure)


def count_by_k(title: str, caption: str, counts: dict[int, int], in_use: int) -> Chart:
    figure = plain_figure([path(title, list(counts), list(counts.values()), BLUE)], "k", "Count")
    figure["layout"]["yaxis"]["rangemode"] = "tozero"
    figure["layout"]["shapes"] = [upright(in_use)]
    at = f"At the dashed line, the k in use ({in_use}), the count is {counts.get(in_use, 0):,}."
    return Chart(title, f"{caption} {at}", figure)


def fit_by_k(sweep: Sequence[AtK], in_use: int) -> Chart:
    fits = {at.k: at.fit for at in sweep if at.fit}
    trace = path("QQ R²", list(fits), [fit.r2 for fit in fits.values()], BLUE)
    trace["text"] = [
        f"{at.fit.name.replace('_', ' ')}, median distance {at.median_distance:.3g}"
        for at in sweep
        if at.fit
    ]
    figure = plain_figure([trace], "k", "QQ R²", shapes=[upright(in_use)])
    return Chart("Fit", "How well the best family fits the distances at each k.", figure)
