"""The residual views as readings pass: their averages, their levels and their record."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records, kernel
from tailchain.detection.residuals.averages import follow, spans
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.window import NO_RECORD, Record
from tailchain.monitor.state import AVERAGE, State
from tailchain.monitor.stream.clock import LIVE_LANE
from tailchain.monitor.stream.tracking import Tracked, copy_records

NO_LEVELS: Floats = np.empty((0, 0))
_NO_ROWS, _NO_SIZES = np.empty(0, np.int64), np.empty((0, 0, 0), np.float32)


class Residuals(NamedTuple):
    levels: Floats  # by row and sensor of the model, 1 at the threshold; no columns if all are low
    averages: Records  # after the batch, but for their peaks
    sampled: Ints  # the rows that moved them
    sizes: Floats  # of the averages after each of those

    @staticmethod
    def at_rest(state: State) -> Residuals:
        return Residuals(NO_LEVELS, state.averages, _NO_ROWS, _NO_SIZES)


def follow_residuals(
    model: Model, state: State, tracked: Tracked, scores: Records, values: Floats, columns: Ints
) -> Residuals:
    """Also notes the latest level in `state.live`."""
    tuning, averages, sampled = model.tuning, state.averages, scores["sampled"].nonzero()[0]
    unfamiliar = scores["unfamiliar"].nonzero()[0] if model.has_context else _NO_ROWS
    shape = len(tuning.residual_views), len(state.current.sensors)
    if len(sampled) or averages.shape != shape:
        averages = np.zeros(shape, AVERAGE)
        if len(state.averages) == len(averages):
            averages[:, : state.averages.shape[1]] = state.averages
    means = np.ascontiguousarray(averages["mean"][:, columns])
    weights = 1 / spans(tracked.rows["period"][sampled], tuning)
    residuals = model.residuals(values[sampled])
    residuals[tracked.held[sampled][:, columns]] = np.nan  # One value is one piece of evidence.
    sizes = follow(means, residuals, weights, model.limits.band, model.limits.residuals, tuning)
    if len(sampled):
        averages["mean"][:, columns] = means
    after_each = (sizes / model.limits.residuals).max(axis=1)
    levels = after_each[np.cumsum(scores["sampled"])]
    levels[np.isnan(values) | (tracked.rows["lane"] != LIVE_LANE)[:, None]] = 0
    if len(unfamiliar):
        alone = np.nan_to_num(np.abs(model.mixture.residuals(values[unfamiliar]))) * ~model.context
        levels[unfamiliar] = np.maximum(levels[unfamiliar], alone / tuning.unfamiliar_spreads)
    state.live["residual_level"] = float(after_each[-1].max())
    return Residuals(levels, averages, sampled, sizes[1:])


def finished_stretches(
    residuals: Residuals, columns: Ints, decisions: Records
) -> tuple[Records, Record]:
    """The averages with their peaks brought up to date, and the stretches that this batch ended."""
    ends = decisions["stretch"].nonzero()[0]
    if not (len(ends) or len(residuals.sampled)):
        return residuals.averages, NO_RECORD
    averages = copy_records(residuals.averages)
    peaks = np.zeros((len(ends) + 1, *averages.shape), np.float32)
    peaks[0] = averages["peak"]
    _raise_peaks(peaks, ends.searchsorted(residuals.sampled), residuals.sizes, columns)
    averages["peak"] = peaks[-1]
    if not len(ends):
        return averages, NO_RECORD
    ended = decisions[ends]
    return averages, Record(
        ended["seq"] + 1 - ended["stretch"], ended["seq"] + 1, ended["stretch_alarmed"].copy(),
        ended["peaks"].copy(), peaks[:-1].astype(np.float16),
    )  # fmt: skip


@kernel
def _raise_peaks(peaks: Floats, stretches: Ints, sizes: Floats, columns: Ints) -> None:
    for row in range(len(stretches)):
        for view in range(sizes.shape[1]):
            for sensor in range(len(columns)):
                cell = stretches[row], view, columns[sensor]
                peaks[cell] = np.maximum(peaks[cell], sizes[row, view, sensor])
