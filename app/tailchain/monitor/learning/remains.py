"""Whether the change that an episode showed is still there."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.tuning import Tuning
from tailchain.monitor.learning.comparison import Comparison
from tailchain.monitor.learning.earlier import Earlier
from tailchain.monitor.learning.eligibility import Sorted, best, within
from tailchain.monitor.learning.reference import Reference
from tailchain.monitor.results import Contributor
from tailchain.monitor.state import Span

_EARLIER_ROWS, _FEWEST_RECENT, _MOST_RECENT = 768, 24, 192


class Remains(NamedTuple):
    share: float | None = 0.0  # of its size; None until enough readings have followed it
    sensors: tuple[Contributor, ...] = ()
    before: Earlier | None = None


def newest(rows: Bools, count: int) -> Bools:
    kept = rows.copy()
    kept[np.flatnonzero(rows)[:-count]] = False
    return kept


def remains_of(
    sensors: tuple[str, ...], spans: tuple[Span, ...], since: int, reference: Reference,
    rows: Sorted, floor: Floats, tuning: Tuning,
) -> Remains:  # fmt: skip
    """The rows `since` a seq, and those in the spans, against the rows before the spans."""
    seqs = reference.columns.window.seqs
    earlier = (reference.regular | reference.extra | rows.baseline) & (seqs < spans[0][0])
    earlier = best(seqs, earlier, _EARLIER_ROWS)
    before = Earlier.of(reference.columns, earlier, floor, tuning)
    during = (rows.standing | rows.held) & within(seqs, spans)
    if before is None or not during.any():
        return Remains()
    named = np.isin(before.columns.names, sensors)
    shown = then = before.compare(during, named)
    tolerance = tuning.standing_share * before.tolerance(earlier, tuning)
    own = named & (then.root_mean_squares > tolerance)
    if not own.any():
        return Remains(before=before)
    recent, share = rows.lasting & (seqs >= spans[-1][1]), None
    recent = best(seqs, recent & (seqs >= since) | newest(recent, _FEWEST_RECENT), _MOST_RECENT)
    if recent.sum() >= _FEWEST_RECENT / 2:
        shown = before.compare(recent, named)
        share = _share_left(then, shown, own, tuning)
    return Remains(share, shown.named(before.columns, own * shown.root_mean_squares), before)


def _share_left(then: Comparison, now: Comparison, own: Bools, tuning: Tuning) -> float:
    """How much of a change is left."""
    clip = tuning.residual_clip
    was, seen = (each.residuals[:, own].clip(-clip, clip) for each in (then, now))
    shift = was.mean(axis=0)
    if (shift**2).sum() > (was**2).mean(axis=0).sum() / 4:
        was, seen = was * shift, seen * shift
    else:  # more noise, or spikes either way
        was, seen = was**2 - 1, seen**2 - 1
    # A loss of power does not show in a calm, so each row is set beside those that expected alike.
    apart = np.abs(now.expected[:, None, own] - then.expected[:, own])
    apart /= np.maximum(apart.mean(axis=(0, 1)), 1e-300)
    alike = np.argsort(apart.sum(axis=2), axis=1, kind="stable")[:, : len(was) // 4 + 1]
    due = (was[alike].mean(axis=1) * ~np.isnan(now.values[:, own])).sum()
    return float(seen.sum() / max(due, was.mean(axis=0).sum() * len(seen) / 8, 1e-9))
