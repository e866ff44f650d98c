"""The way between healthy running and accepted behaviour, which an episode seldom shows whole."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.residuals.mixture import Mixture
from tailchain.detection.tuning import INSTANT
from tailchain.detection.views.explain import MAX_BLAMED
from tailchain.monitor.learning.window import priorities

_MOVED = 2.0  # spreads
_STAGES, _ARRIVED = 8, 5  # from that stage on, the rows are at the end of the way
_WIDER = 0.2
_LATEST, _AHEAD = 16, 60  # rows that show a trend, and readings that it is carried on for
_SURE = 4.0  # standard errors
_MOST_GROWTH = 3.0  # times the change so far


def way_to(accepted: Floats, seqs: Ints, healthy: Floats, mixture: Mixture) -> list[Floats]:
    """The `healthy` rows, by view, moved stage by stage towards the `accepted` rows.

    A few accepted rows show neither the change's own noise nor how it looks at other loads, so
    most healthy rows take on only what changed. The rest go straight, as into another mode.
    """
    count, moved = healthy.shape[1], _moved_sensors(accepted, mixture)
    changes = (accepted - mixture.predict(accepted, moved).expected) * moved
    picks = (priorities(np.arange(count)) * len(accepted)).astype(np.int64)
    ends = changes[picks]
    if (further := _heading_for(changes, seqs)) is not None:
        ends = further + (changes - uniform_filter1d(changes, _LATEST // 2, axis=0))[picks]
    stages = np.arange(count) % _STAGES
    shares = np.minimum(np.arange(count) / count + stages + 0.5, _ARRIVED) / _ARRIVED
    straight = (np.arange(count) // _STAGES % 8 == 0)[:, None]
    # Each stage has far fewer rows than the healthy cloud, so its smoothed ones are spread wider.
    healthy = healthy + _WIDER * (healthy[INSTANT] - healthy)
    tables = healthy + shares[:, None] * np.where(
        straight, accepted[picks] - healthy[INSTANT], ends
    )
    return [tables[:, stages == stage] for stage in range(min(_STAGES, count))]


def _heading_for(changes: Floats, seqs: Ints) -> Floats | None:
    """A change that was accepted on its way in may go on a while, though not without bound."""
    seqs, firsts = np.unique(seqs, return_index=True)
    late, ages = changes[firsts][-_LATEST:], seqs[-_LATEST:] - seqs[-_LATEST:].mean()
    if len(late) < _LATEST / 2:
        return None
    middle, slopes = late.mean(axis=0), ages @ late / (ages @ ages)
    doubt = (late - np.outer(ages, slopes)).std(axis=0) / np.sqrt(ages @ ages)
    if not (growing := slopes * np.sign(middle) > _SURE * doubt).any():
        return None
    rate = float(np.mean(slopes[growing] / middle[growing]))
    further: Floats = middle * min(1 + rate * _AHEAD, _MOST_GROWTH * (1 + rate * ages[-1]))
    return further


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
