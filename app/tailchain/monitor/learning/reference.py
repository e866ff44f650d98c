"""From the window's healthy rows to the sample that a detector is fitted to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.columns import by_column, quantiles
from tailchain.detection.rounding import decimal_steps
from tailchain.detection.tuning import DAY, Tuning
from tailchain.detection.views.curation import curate, fill_holes
from tailchain.detection.views.detector import Sample
from tailchain.detection.views.training import NO_CHANGES, Changes, fewest_rows
from tailchain.errors import BadInput
from tailchain.monitor.learning.eligibility import Sorted, best, within
from tailchain.monitor.learning.taught import with_ways
from tailchain.monitor.learning.window import HISTORY_SPIKE, Window
from tailchain.monitor.readings import SECOND
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import Current

_RARE_SHARE = 0.125  # of the window's size, for modes that an even sample would lose
_PRESENT_SHARE = 0.1  # of the reference, before a new sensor joins the model
_FEWEST_REPEATS = 12
_MOSTLY_STILL = 5
_LATEST_ROWS = 24


@dataclass(frozen=True)
class Columns:
    """Some of the window's sensors."""

    window: Window
    positions: Ints
    names: tuple[str, ...]
    context: Bools

    def only(self, kept: Bools) -> Columns:
        names = tuple(name for name, wanted in zip(self.names, kept, strict=True) if wanted)
        return Columns(self.window, self.positions[kept], names, self.context[kept])

    def present(self, rows: Bools) -> Bools:
        return ~np.isnan(self.values(rows))

    def values(self, rows: Bools) -> Floats:
        return self.window.values.compress(rows, 0)[:, self.positions]

    def complete(self, rows: Bools) -> Bools:
        whole = rows.copy()
        whole[rows] = self.present(rows).all(axis=1)
        return whole

    def sample(self, rows: Bools, regular: Bools | None = None) -> Sample:
        values = self.values(rows)
        evenly = (rows if regular is None else regular)[rows]
        return Sample(
            np.stack([values, values + self.window.offsets.compress(rows, 0)[:, self.positions]]),
            evenly,
        )


class Reference(NamedTuple):
    columns: Columns
    sample: Sample
    seqs: Ints  # of its rows
    # Masks over the window:
    regular: Bools  # outliers included, so that each fit judges them afresh
    extra: Bools  # rare modes, and what was accepted or is standing
    stages: tuple[Floats, ...] = ()  # the values at each stage of the ways to what was taught
    changes: Changes = NO_CHANGES

    @property
    def readings(self) -> int:
        """How many readings it is spread over."""
        return int(np.ptp(self.columns.window.seqs[self.regular]))

    def places_of(self, rows: Bools) -> Ints:
        """Where some of the window's rows fall in time among the sample's."""
        places = np.searchsorted(self.seqs, self.columns.window.seqs[rows])
        return np.minimum(places, len(self.sample) - 1)

    def latest_steps(self) -> Floats:
        """The decimal step that each sensor has been rounded to of late, or zero."""
        count = len(self.columns.window)
        latest = np.nan_to_num(self.columns.values(np.arange(count) >= count - _LATEST_ROWS))
        steps = decimal_steps(latest, by_column(self.sample.values).std(axis=1), 1.0)
        return np.where(np.count_nonzero(latest, axis=0) >= _LATEST_ROWS / 2, steps, 0)

    def stuck_after(self) -> Floats:
        """Far more repeats than a sensor usually shows. One that mostly holds still is exempt."""
        repeats = self.columns.window.repeats.compress(self.regular, 0)[:, self.columns.positions]
        values = self.columns.values(self.regular)
        repeats *= ~np.isnan(values)
        # A freeze that is still going on must not teach that such a freeze is usual.
        ended = repeats * ~_since_last_move(values)
        usual, long = quantiles(repeats, [0.5])[0], quantiles(ended, [0.99])[0]
        return np.where(usual < _MOSTLY_STILL, 6 * long + _FEWEST_REPEATS, np.inf)


def _since_last_move(values: Floats) -> Bools:
    """By row and sensor, whether it has given no other value from there on."""
    latest_first = by_column(values[::-1])
    latest = np.take_along_axis(latest_first, np.isnan(latest_first).argmin(axis=1)[:, None], 1)
    moved: Bools = np.logical_or.accumulate(np.abs(latest_first - latest) > 0, axis=1)
    return ~moved.T[::-1]


def choose_reference(
    window: Window, rows: Sorted, current: Current, settings: AssetSettings, tuning: Tuning
) -> Reference:
    regular, fewest = rows.sampled & rows.healthy, fewest_rows(settings.k)
    if regular.sum() < fewest:  # Whatever healthy rows are left beat none.
        regular = best(window.seqs, rows.healthy, settings.window_rows)
    if regular.sum() < fewest:
        raise BadInput(f"a model needs {fewest} healthy readings, and there are {regular.sum()}")
    columns = _choose_sensors(window, regular, current.sensors, settings)

    taught = rows.accepted | rows.standing
    offered = rows.healthy | taught
    pool = fill_holes(columns.sample(offered, regular))
    kept = np.zeros_like(offered)
    # Spikes that come day after day are how the machine works, as a blowdown is.
    spikes = window.origins == HISTORY_SPIKE
    spikes &= len(np.unique(window.times[spikes] // int(DAY * SECOND))) < settings.k
    kept[offered] = curate(pool, settings.k, spikes[offered], tuning)
    rare = best(window.seqs, kept & ~regular, int(_RARE_SHARE * settings.window_rows))
    evenly, extra = kept & regular, rare | taught

    # An accepted episode of a few readings is repeated until it can be its own k-th neighbour.
    copies = (evenly | extra).astype(np.int64)
    for span in (*current.rules.accepted, *(s for each in current.standing for s in each.spans)):
        own = taught & within(window.seqs, [span])
        copies[own] = settings.k if own.sum() < 4 * settings.k else 1
    picks = np.repeat(np.arange(len(pool)), copies[offered])
    once = evenly[offered][picks] & (np.diff(picks, prepend=-1) > 0)
    sample = Sample(pool.tables.take(picks, 1), once)
    sample, seqs, stages, changes = with_ways(sample, window.seqs[offered][picks], current, tuning)
    return Reference(columns, sample, seqs, regular, extra, stages, changes)


def _choose_sensors(
    window: Window, regular: Bools, sensors: tuple[str, ...], settings: AssetSettings
) -> Columns:
    names = sensors[: window.values.shape[1]]
    every = Columns(window, np.arange(len(names)), names, np.isin(names, settings.context))
    needed = max(_PRESENT_SHARE * regular.sum(), min(100, regular.sum() / 2))
    usable = every.present(regular).sum(axis=0) >= needed
    columns = every.only(usable & ~np.isin(names, settings.ignore))
    if columns.context.all():
        raise BadInput("no sensor is left to watch: each is context, ignored or mostly missing")
    return columns
