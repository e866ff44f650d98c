"""Scoring tracked readings against a model, whichever of their sensors are usable.

Each view has its own threshold. Their distances are mapped onto the first view's, so that they
share its 1 and its threshold, and the largest is the reading's distance.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
from tailchain.detection.distributions.tail import p_value
from tailchain.detection.residuals.averages import sampling_rate
from tailchain.detection.rounding import is_rounded_from, rounding_of
from tailchain.detection.search.neighbours import Index
from tailchain.detection.tuning import INSTANT, SMOOTHED, VIEWS
from tailchain.detection.views.detector import (
    CompiledView,
    Detector,
    Scores,
    measure,
    undo_rounding,
)
from tailchain.monitor.learning.codes import IMPOSSIBLE
from tailchain.monitor.learning.kinds import interpret
from tailchain.monitor.learning.limits import extrapolated_limits
from tailchain.monitor.learning.model import RATE_CHANGE, Model
from tailchain.monitor.learning.window import priority
from tailchain.monitor.state import State
from tailchain.monitor.stream.clock import LIVE_LANE
from tailchain.monitor.stream.residuals import NO_LEVELS, Residuals, follow_residuals
from tailchain.monitor.stream.tracking import MISSING_AFTER, Tracked, columns_of
from tailchain.monitor.stream.transit import follow_moves, note_moves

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
        ("in_transit", "?"),  # so the smoothed view has no say
    ],
    align=True,
)
UNSCORED = np.array([(np.nan, np.nan, np.nan, np.nan, np.nan, -1, 0, -1, *[False] * 6)], SCORE)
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


class Group(NamedTuple):
    """Readings that one detector scores."""

    rows: Ints
    sensors: Ints  # which of the model's it has
    detector: Detector
    tables: Floats
    scores: Scores


class Findings(NamedTuple):
    groups: list[Group]
    residuals: Residuals | None  # None while they are low, and nothing moves them


class Scored(NamedTuple):
    """A batch's scores. The arrays are filled afresh for each, so they can serve again."""

    rows: Records
    interpreted: Floats  # plain and smoothed, if some sensors are of a special kind
    values: Floats  # as they are watched; NaN if unusable
    unusable: Bools  # by sensor of the asset
    tables: Floats
    steps: Floats  # that one row's values may have been rounded to
    of_whole: Scores
    everyone: Ints

    @staticmethod
    def blank(count: int, sensors: int, watched: int, k: int) -> Scored:
        return Scored(
            np.empty(count, SCORE), np.empty((2, count, sensors)), np.empty((count, watched)),
            np.empty((count, sensors), np.bool_), np.empty((len(VIEWS), count, watched)),
            np.empty(watched), Scores.blank(count, k), np.arange(count),
        )  # fmt: skip


class Scale(NamedTuple):
    """What the kernels need of a model."""

    gauges: Records
    has_kinds: bool
    has_context: bool
    least_period: float  # for the smoothed view to have a say
    least_level: float
    view_count: int
    views: tuple[CompiledView, CompiledView]  # though only so many count
    usual_lag: float
    limits: Floats
    tail_distances: Floats
    log_chances: Floats


@cache
def no_scale() -> Scale:
    """Of no model. Its parts are never read, but must have the usual types."""
    none, index = np.empty(0), Index(np.zeros((1, 1)), "euclidean").arguments(1, 1)
    square, rows, places = np.empty((0, 0)), np.empty((0, 0), np.float32), np.empty(0, np.int64)
    view = CompiledView(0, 0, 0.0, none, 0.0, none, none, square, square, rows, places, index)
    gauges = np.empty(0, _GAUGE)
    return Scale(gauges, False, False, 0.0, 0.0, 0, (view, view), 0.0, none, none, none)


class Scorer:
    """A model, laid out for an asset's sensors. Its methods do what the kernels cannot."""

    def __init__(self, model: Model, sensors: tuple[str, ...]) -> None:
        self.model, self.columns = model, columns_of(model.summary.sensors, sensors)
        self._sensors, kinds = sensors, model.summary.kinds
        self._every_sensor = np.arange(len(self.columns))
        self._stuck_after = np.full(len(sensors), np.inf)
        self._stuck_after[self.columns] = model.stuck_after
        parts = (
            self.columns, model.detector.centre, model.stuck_after, model.lowest, model.highest,
            model.steps, model.mixture.unit, model.codes, model.context,
        )  # fmt: skip
        gauges = np.empty(len(self.columns), _GAUGE)
        for name, part in zip(_GAUGE.names or (), parts, strict=True):
            gauges[name] = part
        # An angle that is unwrapped around another has no range of its own to freeze outside.
        following = {each.sensor for each in kinds if each.follows}
        led = [at for at, name in enumerate(model.summary.sensors) if name in following]
        gauges["lowest"][led], gauges["highest"][led] = -np.inf, np.inf
        views, lag = model.detector.compiled, float(model.detector.usual_lag)
        self.scale = Scale(
            gauges, bool(kinds), model.has_context, model.period / RATE_CHANGE,
            float(model.tuning.least_level), len(views), (views[0], views[-1]), lag,
            model.limits.distances, model.tail.distances, model.tail.log_chances,
        )  # fmt: skip

    def interpret(self, tracked: Tracked, scored: Scored) -> None:
        both = scored.interpreted
        both[0], both[1] = tracked.values, tracked.smoothed
        periods, stuck = tracked.rows["period"], tracked.repeats >= self._stuck_after
        interpret(self.model.summary.kinds, self._sensors, both, tracked.rates, periods, stuck)

    def whole(self, scored: Scored) -> Group:
        """Of a batch in which every value is usable."""
        detector = self.model.detector
        return Group(scored.everyone, self._every_sensor, detector, scored.tables, scored.of_whole)

    def combine(
        self, state: State, tracked: Tracked, scored: Scored, complete: bool, stirred: bool
    ) -> tuple[Findings, bool]:
        """Also gives whether any reading is unusual, and advances scoring's own in `state.live`."""
        model, rows = self.model, scored.rows
        if complete:
            groups = [self.whole(scored)]
        else:
            lost = np.isnan(scored.values) & (tracked.repeats[:, self.columns] >= MISSING_AFTER)
            lost &= tracked.rows["steady"][:, None] & (len(self.columns) <= _WIDEST_REFIT)
            # An average that stands still does not agree with the others.
            scored.tables[SMOOTHED, np.isnan(scored.values)] = np.nan
            groups = _score_incomplete(model, scored.tables, lost)
        if model.has_context:
            for group in groups:
                rows["unfamiliar"][group.rows] = _in_unfamiliar_conditions(model, group)
            stirred |= bool(rows["unfamiliar"].any())
        residuals, levels, unusual = None, NO_LEVELS, False
        if stirred:
            residuals = follow_residuals(model, state, tracked, rows, scored.values, self.columns)
            levels = residuals.levels
        for members, _, detector, tables, scores in groups:
            instant, lag = detector.compiled[INSTANT], float(detector.usual_lag)
            limit = model.limits.alarm_distance
            note_moves(instant, lag, limit, tables, scores.distances, members, rows)
        follow_moves(state.live, tracked.rows, rows)
        tail = self.scale.least_level, model.tail.distances, model.tail.log_chances
        for members, _, detector, _, (distances, _, in_chain) in groups:
            limits = model.limits.distances
            if detector is not model.detector:
                limits = np.maximum(
                    limits, extrapolated_limits(detector, model.limits.chance, model.tuning)
                )
            unusual |= _combine(distances, in_chain, limits, levels, *tail, members, rows)
        return Findings(groups, residuals), unusual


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
        groups.append(Group(rows, np.flatnonzero(sensors), detector, own, detector.score(own)))
    return groups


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
def gather(lives: Records, tracks: Tracked, scale: Scale, scored: Scored) -> tuple[bool, bool]:
    """Gives whether all values are usable, and whether the residuals must be followed."""
    plain = scored.interpreted[0] if scale.has_kinds else tracks.values
    smoothed = scored.interpreted[1] if scale.has_kinds else tracks.smoothed
    tracked, repeats, gauges = tracks.rows, tracks.repeats, scale.gauges
    scores, _, values, unusable, tables, steps, _, _ = scored
    complete, watched = True, lives[0].watched
    stirred = len(plain) > 0 and np.float64(lives[0].residual_level) > scale.least_level / 2
    for row in range(len(plain)):
        judged, rounded, comparable = False, False, tracked[row].period >= scale.least_period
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
            steps[sensor] = 0.0 if np.isnan(value) else rounding_of(value, gauge.step, gauge.spread)
            tables[INSTANT, row, sensor] = value - gauge.centre
            tables[SMOOTHED, row, sensor] = slow - gauge.centre if comparable else np.nan
            rounded |= steps[sensor] > 0
            complete &= not np.isnan(value)
            judged |= not (np.isnan(value) or gauge.context)
        if rounded:
            _unround(scale, scored, row)
        if judged and tracked[row].lane == LIVE_LANE:
            scores[row].sampled = priority(watched) < sampling_rate(tracked[row].period)
            stirred |= scores[row].sampled
            watched += 1
    return complete, bool(stirred)


@kernel
def _unround(scale: Scale, scored: Scored, row: int) -> None:
    steps, k = scored.steps, scored.of_whole.neighbours.shape[2]
    for view in range(scale.view_count):
        own, whole = scored.tables[view, row], True
        for value in own:
            whole &= not np.isnan(value)
        if whole:
            undo_rounding(scale.views[view], k, own, steps)
    for sensor in range(len(steps)):
        if steps[sensor] > 0:
            centre = scale.gauges[sensor].centre
            scored.values[row, sensor] = scored.tables[INSTANT, row, sensor] + centre


@kernel
def measure_whole(scale: Scale, scored: Scored) -> None:
    for view in range(scale.view_count):
        measure(scale.views[view], scored.tables, scored.of_whole)


@kernel
def combine_alone(lives: Records, tracked: Records, scale: Scale, scored: Scored) -> bool:
    """For a complete batch in which only the distance views have a say."""
    (distances, _, in_chain), everyone, rows = scored.of_whole, scored.everyone, scored.rows
    instant, limit = scale.views[INSTANT], scale.limits[INSTANT]
    note_moves(instant, scale.usual_lag, limit, scored.tables, distances, everyone, rows)
    follow_moves(lives, tracked, rows)
    return _combine(
        distances, in_chain, scale.limits, np.empty((0, 0)), scale.least_level,
        scale.tail_distances, scale.log_chances, everyone, rows,
    )  # fmt: skip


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
                if not (np.isnan(distance) or (view == SMOOTHED and row.in_transit)):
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
