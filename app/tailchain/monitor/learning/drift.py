"""Changes that the window has learnt: wear since the pinned baseline, and standing changes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.residuals.mixture import Mixture, fit_mixture
from tailchain.detection.tuning import Tuning
from tailchain.detection.views.curation import fill_holes
from tailchain.detection.views.training import fewest_rows
from tailchain.detection.views.view import BLOCKS
from tailchain.monitor.learning.comparison import Comparison, are_few, compare
from tailchain.monitor.learning.eligibility import Sorted, best, within
from tailchain.monitor.learning.reference import Columns, Reference
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import HISTORY
from tailchain.monitor.results import MAX_CONTRIBUTORS, Contributor
from tailchain.monitor.state import Standing

_RECENT_ROWS = 48
_EARLIER_ROWS = 768
_HOLDS_AT = 0.8  # so that the flag does not flicker
_WILD = 30.0  # times a sensor's central range; such a row shapes no mixture


class Drift(NamedTuple):
    drifting: bool = False
    in_alarm: bool = False
    level: float | None = None
    sensors: tuple[Contributor, ...] = ()
    mended: tuple[int, ...] = ()
    overhaul_changes: tuple[Contributor, ...] | None = None
    before: Mixture | None = None  # of what came before the oldest standing change


@dataclass(frozen=True)
class _Judge:
    """A mixture of some rows, over the sensors that those rows have."""

    columns: Columns
    mixture: Mixture

    @property
    def wary(self) -> Mixture:
        """Old rows may know one season only, so they say little once other sensors have moved."""
        return replace(self.mixture, widening=1.0)

    @staticmethod
    def of(columns: Columns, rows: Bools, floor: Floats, tuning: Tuning) -> "_Judge | None":
        known = columns.present(rows).sum(axis=0) >= max(rows.sum() / 2, fewest_rows(1))
        columns = columns.only(known)
        if columns.context.all():
            return None
        values = fill_holes(columns.sample(rows)).values
        low, high = np.quantile(values, [0.02, 0.98], axis=0)
        room = np.where(high > low, _WILD * (high - low), np.inf)
        tame = ((low - room <= values) & (values <= high + room)).all(axis=1)
        values = values[tame] if tame.mean() > 0.5 else values
        return _Judge(columns, fit_mixture(values, floor[known], tuning))


def measure_drift(
    reference: Reference, rows: Sorted, standing: tuple[Standing, ...], floor: Floats,
    serving: ModelSummary | None, tuning: Tuning,
) -> Drift:  # fmt: skip
    drift = _from_baseline(
        reference, rows, floor, _HOLDS_AT if serving and serving.drift else 1, tuning
    )
    named = {each.sensor: each for each in drift.sensors}
    mended, seqs, columns = [], reference.columns.window.seqs, reference.columns
    for change in sorted(standing, key=lambda each: each.spans[0]):
        earlier = (reference.regular | reference.extra | rows.baseline) & (
            seqs < change.spans[0][0]
        )
        judge = _Judge.of(columns, best(seqs, earlier, _EARLIER_ROWS), floor, tuning)
        if drift.before is None and judge and judge.columns.names == columns.names:
            drift = drift._replace(before=judge.mixture)
        sensors = _still_there(change, judge, rows, serving, tuning) if judge else None
        if sensors is None:
            mended.append(change.episode)
        else:
            named = {each.sensor: each for each in sensors} | {
                name: each for name, each in named.items() if name not in change.sensors
            }
    if len(mended) < len(standing):
        sensors = tuple(named.values())[:MAX_CONTRIBUTORS]
        drift = drift._replace(drifting=True, level=max(drift.level or 0, 1), sensors=sensors)
    return drift._replace(mended=tuple(mended))


def _newest(rows: Bools, count: int) -> Bools:
    newest = rows.copy()
    newest[np.flatnonzero(rows)[:-count]] = False
    return newest


def _from_baseline(
    reference: Reference, rows: Sorted, floor: Floats, threshold: float, tuning: Tuning
) -> Drift:
    columns, window = reference.columns, reference.columns.window
    pinned_at = window.seqs[rows.baseline].max(initial=-1)
    later = (window.seqs > pinned_at) & (window.origins < HISTORY) & rows.sampled
    changes = None
    if rows.baseline.any() and (old := _Judge.of(columns, rows.old_baseline, floor, tuning)):
        new = old.columns.values(rows.baseline)
        changes = compare(old.mixture, new, ~old.columns.context).largest(old.columns)
    if pinned_at < 0 or (later & rows.lasting).sum() < _RECENT_ROWS // 2:
        return Drift(level=None if pinned_at < 0 else 0.0, overhaul_changes=changes)
    modes = rows.accepted | reference.extra & (window.seqs <= pinned_at)
    judge = _Judge.of(columns, rows.baseline | modes, floor, tuning)
    if judge is None:
        return Drift(overhaul_changes=changes)

    columns, mixture = judge.columns, judge.wary
    pinned = columns.values(rows.baseline | modes)
    lowest, highest = np.nanmin(pinned, axis=0), np.nanmax(pinned, axis=0)
    own = compare(mixture, columns.values(rows.baseline)).residuals
    wander = np.var([np.median(part, axis=0) for part in np.array_split(own, BLOCKS)], axis=0)
    limits = tuning.drift_spreads + tuning.drift_wander * wander
    limits[columns.context | (lowest == highest)] = np.inf  # Any change in a constant alarms.

    def measured(among: Bools) -> Drift:
        if (later & among).sum() < _RECENT_ROWS // 2:
            return Drift(level=0.0)
        found = compare(mixture, columns.values(_newest(later & among, _RECENT_ROWS)))
        outside = ((found.values < lowest) | (found.values > highest)).mean(axis=0) > 0.5
        if not are_few(outside.sum(), len(outside)):
            return Drift()
        levels = found.sizes / limits
        over = levels >= threshold
        sensors = found.named(columns, found.sizes * over)
        return Drift(bool(over.any()), level=float(levels.max()), sensors=sensors)

    drift = measured(rows.calm)
    if not drift.drifting and (rows.lasting & ~rows.calm).any():
        with_episode = measured(rows.lasting)
        drift = with_episode._replace(drifting=False, in_alarm=with_episode.drifting)
    return drift._replace(overhaul_changes=changes)


def _still_there(
    change: Standing, judge: _Judge, rows: Sorted, serving: ModelSummary | None, tuning: Tuning
) -> tuple[Contributor, ...] | None:
    """A standing change as it is now, against what came before it. None if it is mended."""
    seqs = judge.columns.window.seqs
    last_fit = serving.seq if serving else seqs[-1]
    during = rows.standing & within(seqs, change.spans)
    if not during.any():
        return None
    columns, mixture = judge.columns, judge.wary
    own = np.isin(columns.names, change.sensors)
    if not own.any():
        return None
    then = compare(mixture, columns.values(during), own)
    recent = rows.lasting & (seqs >= change.spans[-1][1])
    recent &= (seqs >= last_fit) | _newest(recent, _RECENT_ROWS // 2)
    recent = best(seqs, recent, 2 * _RECENT_ROWS)
    shown = then
    if recent.sum() >= _RECENT_ROWS // 4:
        now = compare(mixture, columns.values(recent), own)
        left = _share_left(then, now, own, tuning)
        if left < tuning.mended_share:
            return None
        shown = now
    return shown.named(columns, own * np.sqrt((shown.residuals**2).mean(axis=0)))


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
