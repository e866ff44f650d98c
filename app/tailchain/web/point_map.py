"""A set of points drawn flat, with what ties its axes to sensors and its points to their rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.chains.pcod import Chains
from tailchain.detection.table.diagnostics import (
    Breaks,
    find_breaks,
    flatten,
    leading_columns,
    standardised,
)
from tailchain.detection.table.points import sample_rows
from tailchain.web.figures import BLUE, GREY, RED, Chart, Json, dots, path, plain_figure
from tailchain.words.sentences import numbers

_CHAIN_COLOURS = (BLUE, "#2e8b6f", "#8459b3", "#b58a1b", "#3aa0b8")
_MOST_DOTS = 3000  # of ordinary points, and again of flagged ones
_MOST_BREAKS = 300


class ChainRow(NamedTuple):
    number: int
    size: int
    first: float
    last: float
    typical: str


@dataclass(frozen=True)
class PointMap:
    """Each dot carries its place and then its values of `named`, for `static/plot.js` to show."""

    points: Floats  # as distances are measured
    metric: str
    sensors: Sequence[str]
    values: Floats  # in the sensors' own units
    places: Ints  # each point's line in a file, or its time in milliseconds

    @cached_property
    def _plane(self) -> Floats:
        """From the sensors themselves: whitened points have no main directions to show."""
        return flatten(standardised(self.values, self.values))

    @cached_property
    def _axes(self) -> list[dict[int, bool]]:
        return [leading_columns(axis, self.values) for axis in self._plane.T]

    @cached_property
    def _columns(self) -> list[int]:
        return sorted({column for axis in self._axes for column in axis})

    @property
    def named(self) -> list[str]:
        return [self.sensors[column] for column in self._columns]

    def flagged_chart(self, flagged: Bools) -> Chart:
        ordinary = self._dots("Ordinary", _some(np.flatnonzero(~flagged), _MOST_DOTS), GREY)
        return self._chart([ordinary, self._crosses("Flagged", flagged)])

    def chains_chart(self, chains: Chains) -> Chart:
        labels, largest = chains.labels, _largest(chains)
        shown = _some(np.flatnonzero(labels >= 0), _MOST_DOTS)
        traces = [
            self._dots(f"Chain {chain + 1}", shown[labels[shown] == chain], colour)
            for chain, colour in zip(largest, _CHAIN_COLOURS, strict=False)
        ]
        traces.append(self._dots("Other chains", shown[~np.isin(labels[shown], largest)], GREY))
        links = self._links(find_breaks(self.points, self.metric, chains))
        return self._chart([*traces, links, self._crosses("In no chain", labels < 0)])

    def chain_rows(self, chains: Chains) -> list[ChainRow]:
        rows = []
        for chain in _largest(chains):
            members = chains.labels == chain
            places, typical = self.places[members], []
            for column in self._columns:
                values = self.values[members, column]
                if len(known := values[np.isfinite(values)]):
                    low, high = numbers(*np.quantile(known, [0.05, 0.95]))
                    typical.append(f"{self.sensors[column]} {low} to {high}")
            span = int(places.min()), int(places.max())
            rows.append(ChainRow(chain + 1, len(places), *span, "; ".join(typical)))
        return rows

    def _chart(self, traces: list[Json]) -> Chart:
        sentences = []
        for way, axis in zip(("To the right", "Upwards"), self._axes, strict=True):
            moves = [f"{'higher' if up else 'lower'} {self.sensors[at]}" for at, up in axis.items()]
            sentences += [f"{way}: {', '.join(moves)}."] if moves else []
        legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"}
        drawn = [trace for trace in traces if trace["x"]]
        figure = plain_figure(drawn, "", "", showlegend=True, legend=legend)
        for name in "xaxis", "yaxis":
            figure["layout"][name]["showticklabels"] = False  # they are in no sensor's units
        figure["layout"]["margin"] |= {"l": 4, "b": 4}
        return Chart("Map", " ".join(sentences), figure)

    def _dots(self, name: str, rows: Ints, colour: str) -> Json:
        values = self.values[rows][:, self._columns].tolist()
        carried = [
            [place, *("missing" if np.isnan(value) else f"{value:,.7g}" for value in row)]
            for place, row in zip(self.places[rows].tolist(), values, strict=True)
        ]
        across, up = self._plane[rows].T
        return dots(name, across, up, colour) | {"customdata": carried, "hoverinfo": "name"}

    def _crosses(self, name: str, flagged: Bools) -> Json:
        rows = np.flatnonzero(flagged)
        trace = self._dots(f"{name} ({len(rows):,})", _some(rows, _MOST_DOTS), RED)
        return trace | {"marker": {"color": RED, "size": 8, "symbol": "x"}}

    def _links(self, breaks: Breaks) -> Json:
        worst = np.argsort(-breaks.ratios)[:_MOST_BREAKS]
        ends = self._plane[breaks.points[worst]], self._plane[breaks.anchors[worst]]
        across, up = np.stack([*ends, np.full_like(ends[0], np.nan)], axis=1).reshape(-1, 2).T
        dotted = {"line": {"color": RED, "width": 1, "dash": "dot"}, "hoverinfo": "skip"}
        return path("Broken link", across, up, RED) | dotted


def _largest(chains: Chains) -> list[int]:
    order = np.argsort(-chains.sizes, kind="stable")[: len(_CHAIN_COLOURS)]
    return [chain for chain in order.tolist() if chains.sizes[chain]]


def _some(rows: Ints, most: int) -> Ints:
    return rows[sample_rows(len(rows), most)]
