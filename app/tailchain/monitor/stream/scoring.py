"""Scoring tracked readings against a model, whichever of their sensors are usable.

Each view has its own threshold. Their distances are mapped onto the first view's, so that they
share its 1 and its threshold, and the largest is the reading's distance.
"""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
from tailchain.detection.distributions.tail import p_value
from tailchain.detection.residuals.averages import sampling_rate
from tailchain.detection.rounding import is_rounded_from, rounding_of, unrounded
from tailchain.detection.tuning import INSTANT, SMOOTHED, VIEWS
from tailchain.detection.views.detector import Detector, Scores
from tailchain.monitor.learning.codes import IMPOSSIBLE
from tailchain.monitor.learning.kinds import interpret
from tailchain.monitor.learning.limits import extrapolated_limits
from tailchain.monitor.learning.model import RATE_CHANGE, Model
from tailchain.monitor.learning.window import priority
from tailchain.monitor.state import State
from tailchain.monitor.stream.clock import LIVE_LANE
from tailchain.monitor.stream.residuals import NO_LEVELS, Residuals, follow_residuals
from tailchain.monitor.stream.tracking import MISSING_AFTER, Tracked, columns_of
from tailchain.monitor.stream.transit import in_transit, is_still, moved

SMALL_P = 0.01
RESIDUAL = len(VIEWS)  # as a score's view
_WIDEST_REFIT = 128  # sensors; with more, one that is lost changes the distance too little
_UNFAMILIAR_CHANCE = 1e-3
_FAMILIAR_MARGIN = 0.03  # of a condition's known range

SCORE = np.dtype(
    [
        ("distance", "<f8"),
        ("p_value", "<f8"),
        ("evidence", "<f8"),  # 0 where one healthy reading in a hundred lies, 1 at the threshold
        ("severity", "<f8"),  # of the reading by itself, as a multiple of the threshold
        ("distances", "<f4", len(VIEWS)),  # in each view's own scales, for the record
        ("blamed", "<i2"),  # the asset's sensor most at fault, once it is explained
        ("view", "i1"),  # that explains it best
        ("in_chain", "i1"),
        ("critical", "?"),  # severe, in a sensor whose spread is known
        ("few", "?"),  # such sensors are at fault. When most move at once, it may be a new season.
        ("unfamiliar", "?"),
        ("unusual", "?"),  # enough to be explained
        ("sampled", "?"),  # for the residual views
    ],
    align=True,
)
UNSCORED = np.array([(np.nan, np.nan, np.nan, np.nan, np.nan, -1, 0, -1, *[False] * 5)], SCORE)
# What scoring needs to know of each of the model's sensors.
_GAUGE = np.dtype(
    [
        ("column", "<i8"),  # among the asset's
        *((name, "<f8") for name in ("centre", "stuck_after", "lowest", "highest")),
        *((name, "<f8") for name in ("step", "spread", "code")),
        ("context", "?"),
    ],
    align=True,
)
NO_GAUGES = np.empty(0, _GAUGE)
_EVERY_SENSOR = slice(None)


class Group(NamedTuple):
    """Readings that one detector scores."""

    rows: Ints
    sensors: Bools | slice  # which of the model's it has
    detector: Detector
    tables: Floats
    scores: Scores


class Scored:
    """A batch's scores. The arrays are filled afresh by each `score`, so they can serve again."""

    columns: Ints  # of the model's sensors among the asset's
    groups: list[Group]
    residuals: Residuals | None  # None while they are low, and nothing moves them
    complete: bool  # every value was usable
    any_unusual: bool

    def __init__(self, count: int, sensors: int, watched: int, k: int) -> None:
        self.rows = UNSCORED.repeat(count)
        self.values: Floats = np.empty((count, watched))  # as they are watched; NaN if unusable
        self.unusable = np.zeros((count, sensors), np.bool_)  # by sensor of the asset
        self.tables: Floats = np.empty((len(VIEWS), count, watched))
        self.roundings = np.empty((count, watched))
        self.of_whole = Scores.blank(count, k)
        self.everyone = np.arange(count)

    def clear(self) -> None:
        """For a batch with no model."""
        self.rows[:], self.unusable[:] = UNSCORED, False
        self.residuals, self.complete, self.any_unusual = None, True, False


class Scorer:
    """A model, laid out for an asset's sensors."""

    def __init__(self, model: Model, sensors: tuple[str, ...]) -> None:
        self.model, self.columns = model, columns_of(model.summary.sensors, sensors)
        parts = (
            self.columns, model.detector.centre, model.stuck_after, model.lowest, model.highest,
            model.steps, model.mixture.unit, model.codes, model.context,
        )  # fmt: skip
        self.gauges = np.empty(len(self.columns), _GAUGE)
        for name, part in zip(_GAUGE.names or (), parts, strict=True):
            self.gauges[name] = part
        # An angle that is unwrapped around another has no range of its own to freeze outside.
        led = np.isin(model.summary.sensors, [k.sensor for k in model.summary.kinds if k.follows])
        self.gauges["lowest"][led], self.gauges["highest"][led] = -np.inf, np.inf
        least_level = model.tuning.least_level
        self._gathering = self.gauges, model.period / RATE_CHANGE, least_level / 2
        self._combining = least_level, model.tail.distances, model.tail.log_chances

    def score(self, state: State, tracked: Tracked, scored: Scored) -> None:
        """Also advances the parts of `state.live` that are scoring's own."""
        model, whole, rows, tables = self.model, self.model.detector, scored.rows, scored.tables
        plain, smoothed = tracked.values, tracked.smoothed
        if kinds := model.summary.kinds:
            both = np.stack([plain, smoothed])
            interpret(kinds, state.current.sensors, both, tracked.rates, tracked.rows["period"])
            plain, smoothed = both
        scored.complete, rounded, stirred = _gather(
            state.live, tracked.rows, plain, smoothed, tracked.repeats, *self._gathering,
            scored.values, tables, scored.roundings, scored.unusable, rows,
        )  # fmt: skip
        if rounded:
            _undo_rounding(whole, scored)
        if scored.complete:
            whole.fill(tables, scored.of_whole)
            groups = [Group(scored.everyone, _EVERY_SENSOR, whole, tables, scored.of_whole)]
        else:
            lost = np.isnan(scored.values) & (tracked.repeats[:, self.columns] >= MISSING_AFTER)
            lost &= tracked.rows["steady"][:, None] & (len(self.columns) <= _WIDEST_REFIT)
            # An average that stands still does not agree with the others.
            tables[SMOOTHED, np.isnan(scored.values)] = np.nan
            groups = _score_incomplete(model, tables, lost)
        if model.has_context:
            for group in groups:
                rows["unfamiliar"][group.rows] = _in_unfamiliar_conditions(model, group)
            stirred |= bool(rows["unfamiliar"].any())
        residuals, levels, unusual = None, NO_LEVELS, False
        if stirred:
            residuals = follow_residuals(model, state, tracked, rows, scored.values, self.columns)
            levels = residuals.levels
        if len(groups) != 1 or not is_still(state.live, groups[0].scores.distances):
            _silence_in_transit(model, state, tracked, groups)
        for members, _, detector, _, (distances, _, in_chain) in groups:
            limits = model.limits.distances
            if detector is not whole:
                limits = np.maximum(
                    limits, extrapolated_limits(detector, model.limits.chance, model.tuning)
                )
            unusual |= _combine(
                distances, in_chain, limits, levels, *self._combining, members, rows
            )
        scored.columns, scored.groups = self.columns, groups
        scored.residuals, scored.any_unusual = residuals, unusual


def _undo_rounding(detector: Detector, scored: Scored) -> None:
    rows = np.flatnonzero(scored.roundings.any(axis=1))
    for view, table in zip(detector.views, scored.tables, strict=False):
        own = rows[~np.isnan(table.take(rows, 0)).any(axis=1)]
        table[own] = unrounded(view, detector.k, table.take(own, 0), scored.roundings.take(own, 0))
    np.add(scored.tables[INSTANT], detector.centre, out=scored.values, where=scored.roundings > 0)


def _score_incomplete(model: Model, tables: Floats, lost: Bools) -> list[Group]:
    """A lost sensor gets a detector fitted without it. That is too dear for every passing hole,
    so a hole takes its expected value instead."""
    centre, members = model.detector.centre, dict[bytes, list[int]]()
    for row in np.flatnonzero((~np.isnan(tables[INSTANT]) & ~model.context).any(axis=1)).tolist():
        members.setdefault(lost[row].tobytes(), []).append(row)
    groups = []
    for listed in members.values():
        rows, sensors = np.array(listed), ~lost[listed[0]]
        detector, own = model.detector_for(sensors), tables[:, rows]
        for table in own:
            lacking = np.isnan(table[:, sensors])
            holed = np.flatnonzero(lacking.any(axis=1) & ~lacking.all(axis=1))
            expected = model.mixture.predict(table[holed] + centre).expected - centre
            table[holed] = np.where(np.isnan(table[holed]), expected, table[holed])
        own = np.ascontiguousarray(own[:, :, sensors] + (centre[sensors] - detector.centre))
        own[np.isnan(own).any(axis=2)] = np.nan
        groups.append(Group(rows, sensors, detector, own, detector.score(own)))
    return groups


def _silence_in_transit(model: Model, state: State, tracked: Tracked, groups: list[Group]) -> None:
    moves, limit = np.zeros(len(tracked.rows), np.bool_), model.summary.alarm_distance
    for group in groups:
        moves[group.rows] = moved(group.detector, group.tables, group.scores.distances, limit)
    passing = in_transit(state.live["transit"][0], tracked.rows, moves)
    for group in groups:
        group.scores.distances[passing[group.rows], SMOOTHED] = np.nan


def _in_unfamiliar_conditions(model: Model, group: Group) -> Bools | bool:
    context, wanted = model.context[group.sensors], np.zeros_like(model.context)
    wanted[group.sensors] = context
    if not context.any():
        return False
    detector = model.detector_for(wanted)
    conditions = (group.tables[INSTANT] + group.detector.centre)[:, context] - detector.centre
    distances = detector.score(conditions[None]).distances[:, INSTANT]
    # A wandering condition gets much room in that distance, yet what it drives may turn a corner.
    lowest, highest = (ends[wanted] - detector.centre for ends in (model.lowest, model.highest))
    margin = _FAMILIAR_MARGIN * (highest - lowest) + detector.floor
    outside = ((conditions < lowest - margin) | (conditions > highest + margin)).any(axis=1)
    unfamiliar: Bools = outside | (distances > detector.views[INSTANT].limit(_UNFAMILIAR_CHANCE))
    return unfamiliar


@kernel
def _gather(
    lives: Records, tracked: Records, plain: Floats, smoothed: Floats, repeats: Ints,
    gauges: Records, least_period: float, low_level: float, values: Floats, tables: Floats,
    roundings: Floats, unusable: Bools, scores: Records,
) -> tuple[bool, bool, bool]:  # fmt: skip
    """Gives whether all values are usable, any is rounded, and the residuals must be followed."""
    complete, rounded, watched = True, False, lives[0].watched
    stirred = len(plain) > 0 and np.float64(lives[0].residual_level) > low_level
    for row in range(len(plain)):
        judged, comparable = False, tracked[row].period >= least_period
        scores[row] = UNSCORED[0]
        for column in range(unusable.shape[1]):
            unusable[row, column] = False
        for sensor in range(len(gauges)):
            gauge = gauges[sensor]
            value = np.nan if tracked[row].stopped else plain[row, gauge.column]
            if value == IMPOSSIBLE and gauge.lowest > 0:
                value = np.nan
            # A sensor that froze outside its healthy range may be telling the truth.
            frozen = repeats[row, gauge.column] >= gauge.stuck_after
            if frozen and gauge.lowest <= value <= gauge.highest:
                value = np.nan
            slow = smoothed[row, gauge.column]
            if gauge.lowest == gauge.highest and is_rounded_from(value, gauge.lowest):
                value, slow = gauge.lowest, np.nan if np.isnan(slow) else gauge.lowest
            values[row, sensor], unusable[row, gauge.column] = value, np.isnan(value)
            roundings[row, sensor] = (
                0.0 if np.isnan(value) else rounding_of(value, gauge.step, gauge.spread)
            )
            tables[INSTANT, row, sensor] = value - gauge.centre
            tables[SMOOTHED, row, sensor] = slow - gauge.centre if comparable else np.nan
            rounded |= roundings[row, sensor] > 0
            complete &= not np.isnan(value)
            judged |= not (np.isnan(value) or gauge.context)
        if judged and tracked[row].lane == LIVE_LANE:
            scores[row].sampled = priority(watched) < sampling_rate(tracked[row].period)
            stirred |= scores[row].sampled
            watched += 1
    return complete, rounded, bool(stirred)


@kernel
def _on_one_scale(distance: float, unusual: float, limit: float, alarm_distance: float) -> float:
    if distance >= limit:
        return alarm_distance * distance / limit
    return 1 + (alarm_distance - 1) * (distance - unusual) / (limit - unusual)


@kernel
def _combine(
    distances: Floats, in_chain: Bools, limits: Floats, levels: Floats, least_level: float,
    tail_distances: Floats, log_chances: Floats, members: Ints, scores: Records,
) -> bool:  # fmt: skip
    """Gives whether any reading is unusual."""
    alarm_distance, unusual = tail_distances[-1], False
    for at in range(len(distances)):
        row, level = scores[members[at]], 0.0
        for sensor in range(levels.shape[1]):
            level = max(level, levels[members[at], sensor])
        if row.unfamiliar:  # Every neighbour is far, so only the residuals can tell.
            row.view, row.severity = RESIDUAL, level
            row.distances[SMOOTHED] = 0.0
            row.distance = min(2 * level, 1.0)
        else:
            row.distance, row.severity = 0.0, distances[at, INSTANT] / limits[INSTANT]
            for view in range(len(limits)):
                distance = distances[at, view]
                if not np.isnan(distance):
                    row.distances[view] = min(distance, 1e30)
                    if distance > 1:
                        distance = _on_one_scale(distance, 1.0, limits[view], alarm_distance)
                    if distance > row.distance:
                        row.distance, row.view = distance, view
        if level > least_level:
            distance = _on_one_scale(level, least_level, 1.0, alarm_distance)
            # A distance view that alarms explains better, since it sets sensors right in turn.
            if distance > row.distance < alarm_distance:
                row.view = RESIDUAL
            row.distance = max(row.distance, distance)
        row.evidence = (row.distance - 1) / (alarm_distance - 1)
        row.p_value, row.in_chain = p_value(tail_distances, log_chances, row.distance), in_chain[at]
        row.unusual = row.p_value < SMALL_P or row.evidence > 0
        unusual |= row.unusual
    return unusual
