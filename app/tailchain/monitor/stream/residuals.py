"""The residual views as readings pass: their averages, their levels and their record."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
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
    tuning, averages = model.tuning, state.averages
    sampled: Ints = scores["sampled"].nonzero()[0]
    unfamiliar = scores["unfamiliar"].nonzero()[0] if model.has_context else _NO_ROWS
    shape = len(tuning.residual_views), len(state.current.sensors)
    if averages.shape != shape:
        averages = np.zeros(shape, AVERAGE)
        if len(state.averages) == len(averages):
            averages[:, : state.averages.shape[1]] = state.averages
    elif len(sampled):
        averages = copy_records(averages)
    residuals, limits = model.residuals(values.take(sampled, 0)), model.limits
    weights = spans(tracked.rows["period"].take(sampled), tuning)
    means, levels = np.empty((shape[0], len(columns)), np.float32), np.empty(values.shape)
    _prepare(averages, tracked.held, sampled, columns, means, residuals, weights)
    sizes = follow(means, residuals, weights, limits.band, limits.residuals, tuning)
    _note_levels(
        state.live, tracked.rows, scores, values, columns, means, sizes, limits.residuals, averages,
        levels,
    )  # fmt: skip
    if len(unfamiliar):
        alone = np.nan_to_num(np.abs(model.mixture.residuals(values[unfamiliar]))) * ~model.context
        levels[unfamiliar] = np.maximum(levels[unfamiliar], alone / tuning.unfamiliar_spreads)
    return Residuals(levels, averages, sampled, sizes[1:])


@kernel
def _prepare(
    averages: Records, held: Bools, sampled: Ints, columns: Ints, means: Floats, residuals: Floats,
    weights: Floats,
) -> None:  # fmt: skip
    """Fill in the model's own `means`, and turn spans into `weights`."""
    for view in range(len(means)):
        for sensor in range(len(columns)):
            means[view, sensor] = averages[view, columns[sensor]]["mean"]
        for at in range(len(sampled)):
            weights[at, view] = 1 / weights[at, view]
    for at in range(len(sampled)):
        for sensor in range(len(columns)):
            if held[sampled[at], columns[sensor]]:  # One value is one piece of evidence.
                residuals[at, sensor] = np.nan


@kernel
def _note_levels(
    lives: Records, tracked: Records, scores: Records, values: Floats, columns: Ints, means: Floats,
    sizes: Floats, limits: Floats, averages: Records, levels: Floats,
) -> None:  # fmt: skip
    """Each reading has the levels that the latest sampled one left."""
    latest, done = _highest(sizes[0], limits), 0
    for row in range(len(values)):
        if scores[row].sampled:
            done += 1
            latest = _highest(sizes[done], limits)
        for sensor in range(len(columns)):
            counts = tracked[row].lane == LIVE_LANE and not np.isnan(values[row, sensor])
            levels[row, sensor] = latest[sensor] if counts else 0.0
    highest = 0.0
    for sensor in range(len(columns)):
        highest = max(highest, latest[sensor])
        for view in range(len(means) if done else 0):
            averages[view, columns[sensor]]["mean"] = means[view, sensor]
    lives[0].residual_level = highest


@kernel
def _highest(sizes: Floats, limits: Floats) -> Floats:
    """Of each sensor's views, as shares of their thresholds."""
    highest = np.empty(sizes.shape[1])
    for sensor in range(len(highest)):
        highest[sensor] = 0.0
        for view in range(len(sizes)):
            highest[sensor] = max(highest[sensor], sizes[view, sensor] / limits[view, sensor])
    return highest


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
