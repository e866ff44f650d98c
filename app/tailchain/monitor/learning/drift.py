"""Recent rows against the pinned baseline, which sees wear too slow for the window."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools
from tailchain.detection.views.curation import curate, fill_holes
from tailchain.detection.views.detector import Detector, Sample
from tailchain.detection.views.training import fewest_rows, train
from tailchain.monitor.learning.comparison import compare
from tailchain.monitor.learning.eligibility import Sorted
from tailchain.monitor.learning.reference import Columns, Reference
from tailchain.monitor.learning.window import HISTORY, HISTORY_SPIKE
from tailchain.monitor.results import Contributor
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.stream.scoring import unfamiliar

_RECENT_ROWS = 48
_HOLDS_AT = 0.8  # so that the flag does not flicker
_WORTH_SAYING = 0.5


class Drift(NamedTuple):
    drifting: bool = False
    level: float | None = None
    sensors: tuple[Contributor, ...] = ()
    overhaul_changes: tuple[Contributor, ...] | None = None


def measure_drift(
    reference: Reference, rows: Sorted, period: float, settings: AssetSettings, was_drifting: bool
) -> Drift:
    window, fewest = reference.columns.window, fewest_rows(settings.k)
    known = reference.columns.present(rows.baseline).sum(axis=0)
    columns = reference.columns.only(known >= max(rows.baseline.sum() / 2, fewest))
    if columns.context.all():
        return Drift()
    pinned_at = window.seqs[rows.baseline].max()
    seconds = float(np.ptp(window.seqs[rows.baseline])) * period

    def clean(among: Columns, regular: Bools, extra: Bools) -> Sample:
        sample = fill_holes(among.sample(regular | extra, regular))
        spikes = window.origins[regular | extra] == HISTORY_SPIKE
        return sample[curate(sample, settings.k, spikes) | ~sample.regular]

    def detector_of(sample: Sample) -> Detector:
        return train(sample, settings.k, settings.metric, seconds, families=(), chains=False)

    modes = rows.accepted | reference.extra & (window.seqs <= pinned_at)
    changes, old = None, columns.complete(rows.old_baseline)
    if old.sum() >= fewest:
        new = columns.sample(columns.complete(rows.baseline))
        change = compare(detector_of(clean(columns, old, old)), new, columns) if len(new) else None
        changes = change.sensors if change and change.level >= _WORTH_SAYING else ()

    recent = rows.lasting & (window.seqs > pinned_at) & (window.origins < HISTORY)
    recent[np.flatnonzero(recent)[:-_RECENT_ROWS]] = False
    if recent.sum() < _RECENT_ROWS // 2:
        return Drift(False, 0.0, (), changes)
    # A sensor that has gone missing must not hide the drift of the others.
    columns = columns.only(columns.present(recent).mean(axis=0) > 0.5)
    if columns.context.all():
        return Drift(overhaul_changes=changes)
    latest = fill_holes(columns.sample(recent))
    if columns.context.any():
        conditions = detector_of(clean(columns.only(columns.context), rows.baseline, modes))
        latest = latest[~unfamiliar(conditions, latest.values[:, columns.context])]
        if len(latest) < _RECENT_ROWS // 2:
            return Drift(overhaul_changes=changes)
    level, sensors = compare(detector_of(clean(columns, rows.baseline, modes)), latest, columns)
    drifting = level >= (_HOLDS_AT if was_drifting else 1)
    return Drift(drifting, level, sensors if drifting else (), changes)
