"""From the budget and the asset's record to each view's alarm threshold."""

from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.residuals.averages import follow, sampling_rate, spans
from tailchain.detection.residuals.mixture import Mixture, fit_mixture
from tailchain.detection.thresholds import kept_to_budget, residual_limits
from tailchain.detection.tuning import INSTANT, VIEWS, Tuning
from tailchain.detection.views.detector import Detector
from tailchain.detection.views.view import time_blocks
from tailchain.monitor.learning.eligibility import Sorted, within
from tailchain.monitor.learning.reference import Reference
from tailchain.monitor.learning.schedule import stretch_readings
from tailchain.monitor.learning.suspects import held_out_distances
from tailchain.monitor.learning.window import NO_RECORD, Record
from tailchain.monitor.settings import MONTH_SECONDS
from tailchain.monitor.state import State

_CEILING = 0.9  # of the clip
_MOST_CHANCE = 0.005  # however large the budget, an alarm's p-value is small


@dataclass(frozen=True)
class Limits:
    chance: float  # that a healthy reading alarms
    distances: Floats  # for each distance view, in its scales
    residuals: Floats  # by residual view and sensor, in spreads
    band: Floats  # the low and high end of each sensor's averages that are known to be normal

    @property
    def alarm_distance(self) -> float:
        """Every view's threshold is mapped to this one distance."""
        return float(self.distances[INSTANT])


def alarm_chance(budget: float, period: float) -> float:
    return 1 / (MONTH_SECONDS / (budget * period) + 1 / _MOST_CHANCE)


def extrapolated_limits(detector: Detector, chance: float, tuning: Tuning) -> Floats:
    limits = np.ones(len(VIEWS))
    limits[: len(detector.views)] = [
        view.limit(chance * tuning.distance_share) for view in detector.views
    ]
    return limits


def telling(record: Record, state: State) -> Record:
    """The stretches that tell of false alarms to come.

    A confirmed fault was none, an open episode may be none, and what was learnt since is over.
    """
    for episode in state.episodes():
        if (episode.verdict or episode.standing or episode.end is None) and not episode.backlog:
            first, end = episode.span(int(state.live["seq"][0]))
            record = record[(record.ends <= first) | (record.starts >= end)]
    return record


def choose_limits(
    detector: Detector, mixture: Mixture, reference: Reference, rows: Sorted, record: Record,
    state: State, budget: float, period: float, tuning: Tuning,
) -> Limits:  # fmt: skip
    columns = reference.columns
    record = telling(record[record.starts >= state.current.rules.start], state)
    allowed = budget * len(record) * max(tuning.stretch_seconds, period) / MONTH_SECONDS
    chance = alarm_chance(budget, period)

    distances = extrapolated_limits(detector, chance, tuning)
    for view, peaks in enumerate(np.nan_to_num(record.distance_peaks.astype(float)).T):
        own = allowed * tuning.distance_share
        distances[view] = kept_to_budget(
            peaks, own, distances[view], tuning.distance_gaps[view], tuning
        )

    views = tuning.residual_views
    peaks = np.zeros((len(record), len(views), len(columns.names)))
    recorded = columns.positions < record.residual_peaks.shape[2]
    if record.residual_peaks.shape[1] == len(views):
        peaks[:, :, recorded] = record.residual_peaks[:, :, columns.positions[recorded]]
    peaks = np.nan_to_num(peaks) * ~columns.context
    residuals = [
        residual_limits(
            peaks[:, at],
            peaks[~record.alarmed, at],
            span,
            allowed * views[at].share,
            budget,
            tuning,
        )
        for at, span in enumerate(spans(np.array([period]), tuning)[0])
    ]
    # So large a lasting residual alarms, whatever came before.
    ceiling = np.where(np.isinf(residuals[-1]), np.inf, _CEILING * tuning.residual_clip)
    residuals[-1] = np.minimum(residuals[-1], ceiling)
    return Limits(
        chance, distances, np.array(residuals), _band(mixture, reference, rows, state, tuning)
    )


def _band(
    mixture: Mixture, reference: Reference, rows: Sorted, state: State, tuning: Tuning
) -> Floats:
    """A mixture blurs a small change that it has learnt, so neither side of one may alarm."""
    columns, current = reference.columns, state.current
    seqs = columns.window.seqs
    taught = [rows.accepted & within(seqs, [span]) for span in current.rules.accepted]
    taught += [rows.standing & within(seqs, change.spans) for change in current.standing]
    means = [np.zeros(len(columns.names))]
    for own in (*map(columns.values, filter(np.any, (rows.baseline, *taught))), *reference.stages):
        residuals = np.nan_to_num(mixture.residuals(own))
        means.append(residuals.clip(-tuning.residual_clip, tuning.residual_clip).mean(axis=0))
    return np.array([np.min(means, axis=0), np.max(means, axis=0)])


def record_of_history(
    detector: Detector, reference: Reference, rows: Bools, period: float,
    tuning: Tuning,
) -> Record:  # fmt: skip
    """What each view would have seen in some rows of history, had their block been held out."""
    columns, sample = reference.columns, reference.sample
    seqs = columns.window.seqs[rows]
    stretch = stretch_readings(period, tuning)
    if not len(seqs) or np.ptp(seqs) < stretch:
        return NO_RECORD
    own_blocks = time_blocks(sample.regular)
    blocks = own_blocks[reference.places_of(rows)]
    values = columns.values(rows)
    distances, residuals = held_out_distances(detector, reference, rows), np.empty(values.shape)
    for block in np.unique(blocks):
        mixture = fit_mixture(sample.values[own_blocks != block], detector.floor, tuning)
        residuals[blocks == block] = mixture.residuals(values[blocks == block])

    # The rows are a sample, so each stands for those passed over before it.
    steps = np.diff(seqs, prepend=seqs[0] - 1) * sampling_rate(period)
    weights = np.minimum(steps[:, None] / spans(np.array([period]), tuning), 1)
    means = np.zeros((weights.shape[1], len(columns.names)), np.float32)
    no_band, no_limits = np.zeros((2, means.shape[1])), np.full(means.shape, np.inf)
    sizes = follow(means, residuals, weights, no_band, no_limits, tuning)[1:]

    numbers, firsts = np.unique((seqs - seqs[0]) // stretch, return_index=True)
    starts = seqs[0] + numbers * stretch
    peaks = np.zeros((len(starts), len(means), columns.positions.max() + 1), np.float16)
    peaks[:, :, columns.positions] = np.maximum.reduceat(sizes, firsts)
    record = Record(
        starts, starts + stretch, np.zeros(len(starts), np.bool_),
        np.fmax.reduceat(distances.clip(max=1e30), firsts).astype(np.float32), peaks,
    )  # fmt: skip
    return record[record.ends <= seqs[-1] + stretch // 2 + 1]
