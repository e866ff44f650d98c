"""Changes that the window has learnt: wear since the pinned baseline, and standing changes."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.residuals.mixture import Mixture
from tailchain.detection.tuning import Tuning
from tailchain.monitor.learning.comparison import are_few, compare
from tailchain.monitor.learning.earlier import Earlier
from tailchain.monitor.learning.eligibility import Sorted
from tailchain.monitor.learning.reference import Reference
from tailchain.monitor.learning.remains import newest, remains_of
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import HISTORY
from tailchain.monitor.results import MAX_CONTRIBUTORS, Contributor
from tailchain.monitor.state import Standing, State

_RECENT_ROWS = 48
_HOLDS_AT = 0.8  # so that the flag does not flicker
_LINGERS = 0.5  # of its size, for a change that had seemed to be over


class Drift(NamedTuple):
    drifting: bool = False
    in_alarm: bool = False
    level: float | None = None
    sensors: tuple[Contributor, ...] = ()
    mended: tuple[int, ...] = ()
    overhaul_changes: tuple[Contributor, ...] | None = None
    before: Mixture | None = None  # of what came before the oldest standing change


def measure_drift(
    reference: Reference, rows: Sorted, standing: tuple[Standing, ...], floor: Floats,
    serving: ModelSummary | None, tuning: Tuning,
) -> Drift:  # fmt: skip
    drift = _from_baseline(
        reference, rows, floor, _HOLDS_AT if serving and serving.drift else 1, tuning
    )
    named = {each.sensor: each for each in drift.sensors}
    mended, since = [], serving.seq if serving else int(reference.seqs[-1])
    for change in sorted(standing, key=lambda each: each.spans[0]):
        left = remains_of(change.sensors, change.spans, since, reference, rows, floor, tuning)
        if (
            not drift.before
            and left.before
            and left.before.columns.names == reference.columns.names
        ):
            drift = drift._replace(before=left.before.mixture)
        was_mended = serving is not None and change.episode in serving.mended
        least = _LINGERS if was_mended else tuning.mended_share  # so that it does not flicker
        if left.share is not None and left.share < least:
            mended.append(change.episode)
        else:
            own = {each.sensor: each for each in left.sensors}
            named = own | {name: each for name, each in named.items() if name not in own}
    if len(mended) < len(standing):
        sensors = tuple(named.values())[:MAX_CONTRIBUTORS]
        drift = drift._replace(drifting=True, level=max(drift.level or 0, 1), sensors=sensors)
    return drift._replace(mended=tuple(mended))


def lingering(
    state: State, serving: ModelSummary, reference: Reference, rows: Sorted, floor: Floats,
    tuning: Tuning,
) -> tuple[tuple[int, ...], bool]:  # fmt: skip
    """Unanswered warnings whose alarm is off while their change is not, as a loss of power hides
    in a calm. Also gives whether any is too young to tell."""
    seq, found, waiting, judged = int(state.live["seq"][0]), [], False, set[str]()
    for episode in reversed(state.episodes()):
        first, end = episode.span(seq)
        lasted = episode.alarm_readings >= serving.stretch_readings / 2
        recent = end + serving.lapse_readings > serving.seq
        if not (episode.may_lapse and episode.quiet_since and lasted and recent):
            continue
        if seq - first < serving.lapse_readings or seq - end < serving.stretch_readings:
            waiting = True
        elif judged.isdisjoint(episode.sensors):
            judged.update(episode.sensors)
            left = remains_of(episode.sensors, ((first, end),), end, reference, rows, floor, tuning)
            if (left.share or 0) > _LINGERS:
                found.append(episode.id)
    return tuple(found), waiting


def _from_baseline(
    reference: Reference, rows: Sorted, floor: Floats, threshold: float, tuning: Tuning
) -> Drift:
    columns, window = reference.columns, reference.columns.window
    pinned_at = window.seqs[rows.baseline].max(initial=-1)
    later = (window.seqs > pinned_at) & (window.origins < HISTORY) & rows.sampled
    changes = None
    if rows.baseline.any() and (old := Earlier.of(columns, rows.old_baseline, floor, tuning)):
        new = old.columns.values(rows.baseline)
        changes = compare(old.mixture, new, ~old.columns.context).largest(old.columns)
    if pinned_at < 0 or (later & rows.lasting).sum() < _RECENT_ROWS // 2:
        return Drift(level=None if pinned_at < 0 else 0.0, overhaul_changes=changes)
    modes = rows.accepted | reference.extra & (window.seqs <= pinned_at)
    judge = Earlier.of(columns, rows.baseline | modes, floor, tuning)
    if judge is None:
        return Drift(overhaul_changes=changes)

    columns = judge.columns
    pinned = columns.values(rows.baseline | modes)
    lowest, highest = np.nanmin(pinned, axis=0), np.nanmax(pinned, axis=0)
    limits = judge.tolerance(rows.baseline, tuning)
    limits[columns.context | (lowest == highest)] = np.inf  # Any change in a constant alarms.

    def measured(among: Bools) -> Drift:
        if (later & among).sum() < _RECENT_ROWS // 2:
            return Drift(level=0.0)
        found = judge.compare(newest(later & among, _RECENT_ROWS))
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
