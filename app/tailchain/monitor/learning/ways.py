"""The way between healthy running and a learnt change, which an episode seldom shows whole."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.residuals.mixture import Mixture
from tailchain.detection.tuning import INSTANT
from tailchain.detection.views.explain import MAX_BLAMED
from tailchain.monitor.learning.window import priorities

_KNOWN_TO = 0.12  # of a change's size
_MOVED = 2.0  # spreads
_STAGES, _ARRIVED = 8, 5  # from that stage on, the rows are at the end of the way
_WIDER = 0.2
_LATEST, AHEAD = 16, 60  # rows that show a trend, and readings that it is carried on for
_SURE = 2.5  # standard errors
_MOST_GROWTH = 3.0  # times the change so far


class Way(NamedTuple):
    stages: list[Floats]  # healthy rows, by view, moved ever further along it
    change: Floats  # at its end
    room: Floats  # the covariance of what is not known about it
    guessed: bool  # its end, since it was still growing
    mixture: Mixture  # of what came before

    def shown_by(self, table: Floats, healthy: Floats) -> Floats:
        """How much of the change each row has, in steps so coarse that its noise is left out."""
        moved, weights = self.change != 0, self.change / self.mixture.unit**2

        def shares(rows: Floats) -> Floats:
            departures = np.nan_to_num(rows - self.mixture.predict(rows, moved).expected)
            found: Floats = departures @ weights / max(float(weights @ self.change), 1e-300)
            return found

        step = np.sqrt(12) * max(float(shares(healthy).std()), _KNOWN_TO / 2)
        return np.outer(step * np.round(shares(table).clip(0, 1) / step), self.change)


class _Heading(NamedTuple):
    end: Floats
    noise: Floats  # of the latest rows
    doubt: Floats  # in each sensor's end


def way_to(changed: Floats, seqs: Ints, healthy: Floats, mixture: Mixture, may_grow: bool) -> Way:
    """From the `healthy` rows, by view, to the `changed` rows.

    A few changed rows show neither the change's own noise nor how it looks at other loads, so
    most healthy rows take on only what changed. The rest go straight, as into another mode.
    """
    count, moved = healthy.shape[1], _moved_sensors(changed, mixture)
    changes = (changed - mixture.predict(changed, moved).expected) * moved
    picks = (priorities(np.arange(count)) * len(changed)).astype(np.int64)
    heading = _heading_for(changes, seqs, mixture.unit) if may_grow else None
    ends = heading.end + heading.noise[picks % len(heading.noise)] if heading else changes[picks]
    stages = np.arange(count) % _STAGES
    shares = np.minimum(np.arange(count) / count + stages + 0.5, _ARRIVED) / _ARRIVED
    straight = (np.arange(count) // _STAGES % 8 == 0)[:, None]
    # Each stage has far fewer rows than the healthy cloud, so its smoothed ones are spread wider.
    healthy = healthy + _WIDER * (healthy[INSTANT] - healthy)
    tables = healthy + shares[:, None] * np.where(straight, changed[picks] - healthy[INSTANT], ends)
    by_stage = [tables[:, stages == stage] for stage in range(min(_STAGES, count))]
    change = ends.mean(axis=0)
    room = np.outer(change, change) * _KNOWN_TO**2 + (np.diag(heading.doubt**2) if heading else 0)
    return Way(by_stage, change, room, heading is not None, mixture)


def _heading_for(changes: Floats, seqs: Ints, unit: Floats) -> _Heading | None:
    """A change that was accepted on its way in may go on a while, though not without bound."""
    seqs, firsts = np.unique(seqs, return_index=True)
    late, ages = changes[firsts][-_LATEST:], seqs[-_LATEST:] - seqs[-_LATEST:].mean()
    if len(late) < _LATEST / 2:
        return None
    middle = late.mean(axis=0)
    shares = late @ (middle / unit**2) / max(((middle / unit) ** 2).sum(), 1e-300)
    rate = ages @ shares / (ages @ ages)
    if rate <= _SURE * (shares - rate * ages).std() / np.sqrt(ages @ ages):
        return None
    growth = min(1 + rate * AHEAD, _MOST_GROWTH * (1 + rate * ages[-1]))
    noise = late - np.outer(1 + rate * ages, middle)
    errors = noise.std(axis=0) / np.sqrt(len(late))
    return _Heading(middle * growth, noise, _SURE * growth * errors)


def _moved_sensors(values: Floats, mixture: Mixture) -> Bools:
    """Set aside the worst in turn, since one that moved makes its partners look wrong too."""
    moved = np.zeros(values.shape[1], np.bool_)
    for _ in range(min(MAX_BLAMED, len(moved))):
        residuals = mixture.predict(values, moved).residuals(values)
        sizes = np.sqrt((residuals**2).mean(axis=0)) * ~moved
        if moved.any() and sizes.max() < _MOVED:
            break
        moved[sizes.argmax()] = True
    return moved
