"""Scoring tracked readings against a model, whichever of their sensors are usable."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
from tailchain.detection.views.detector import (
    DISTANCE,
    IN_CHAIN,
    INSTANT,
    LAG,
    P_VALUE,
    SMOOTHED,
    Detector,
    Scores,
)
from tailchain.detection.views.explain import MAX_BLAMED, Explanation, expected_at, explain
from tailchain.monitor.learning.model import RATE_CHANGE, Model
from tailchain.monitor.stream.tracking import MISSING_AFTER, Tracked, columns_of

SMALL_P = 0.01
_WIDEST_REFIT = 128  # sensors; with more, one that is lost changes the distance too little
_FAMILIAR = 0.5  # evidence
_UNFAMILIAR_CHANCE = 1e-3

SCORE = np.dtype(
    [
        ("distance", "<f8"),
        ("p_value", "<f8"),
        ("level", "<f8"),  # 1 at the alarm threshold
        ("evidence", "<f8"),  # 0 where one healthy reading in a hundred lies, 1 at the threshold
        ("plain_evidence", "<f8"),  # the same, of the instant distance alone
        ("smoothed", "?"),  # whether the smoothed view had a say
        ("moved", "?"),  # to somewhere familiar, with the smoother still on its way there
        ("in_chain", "i1"),
        ("unfamiliar", "?"),
    ],
    align=True,
)


class Group(NamedTuple):
    """Readings that one detector scores."""

    rows: Ints
    sensors: Bools | slice  # which of the model's it has
    detector: Detector
    values: Floats
    smoothed: Floats
    scores: Scores


class Scored(NamedTuple):
    rows: Records  # of SCORE, NaN where there was nothing to score
    groups: list[Group]
    columns: Ints  # of the model's sensors among the asset's
    values: Floats  # of the model's sensors, less their centre; NaN where unusable


def score(model: Model, tracked: Tracked, sensors: tuple[str, ...]) -> Scored:
    """Also blanks stuck values in `tracked`, so that they are not learnt."""
    columns, whole = columns_of(model.summary.sensors, sensors), model.detector
    count = len(tracked.rows)
    values, smoothed = np.empty((count, len(columns))), np.empty((count, len(columns)))
    rows = np.empty(count, SCORE)
    complete = _gather(
        *tracked, columns, whole.centre, model.stuck_after, model.lowest, model.highest,
        model.period / RATE_CHANGE, values, smoothed, rows,
    )  # fmt: skip
    if complete:
        scores = whole.score(values, smoothed)
        groups = [Group(np.arange(count), slice(None), whole, values, smoothed, scores)]
    else:
        lost = np.isnan(values) & (tracked.repeats[:, columns] >= MISSING_AFTER)
        lost &= tracked.rows["steady"][:, None] & (len(columns) <= _WIDEST_REFIT)
        groups = _score_incomplete(model, values, smoothed, lost)
    for group in groups:
        limits = group.detector.limits(model.alarm_chance)
        _record(group.scores.table, *limits, group.detector.usual_lag, group.rows, rows)
        if group.detector is not whole:  # so that a distance means the same in every reading
            rows["distance"][group.rows] = whole.tail.distances_at(rows["p_value"][group.rows])
        if model.has_context:
            rows["unfamiliar"][group.rows] = _in_unfamiliar_conditions(model, group)
    return Scored(rows, groups, columns, values)


def _score_incomplete(model: Model, values: Floats, smoothed: Floats, lost: Bools) -> list[Group]:
    """A lost sensor gets a detector fitted without it. That is too dear for every passing hole,
    so a hole takes its expected value instead."""
    members: dict[bytes, list[int]] = {}
    for row in np.flatnonzero((~np.isnan(values) & ~model.context).any(axis=1)).tolist():
        members.setdefault(lost[row].tobytes(), []).append(row)
    groups = []
    for listed in members.values():
        rows, sensors = np.array(listed), ~lost[listed[0]]
        detector = model.detector_for(sensors)
        shift = model.detector.centre[sensors] - detector.centre
        own, slow = (table[np.ix_(rows, sensors)] + shift for table in (values, smoothed))
        holed = np.flatnonzero(np.isnan(own).any(axis=1))
        holes = np.isnan(own[holed])
        expected = expected_at(detector, own[holed], holes) - detector.centre
        own[holed] = np.where(holes, expected, own[holed])
        slow[np.isnan(slow).any(axis=1)] = np.nan
        groups.append(Group(rows, sensors, detector, own, slow, detector.score(own, slow)))
    return groups


def _in_unfamiliar_conditions(model: Model, group: Group) -> Bools | bool:
    context, wanted = model.context[group.sensors], np.zeros_like(model.context)
    wanted[group.sensors] = context
    if not context.any():
        return False
    conditions = (group.values + group.detector.centre)[:, context]
    return unfamiliar(model.detector_for(wanted), conditions)


def unfamiliar(detector: Detector, conditions: Floats) -> Bools:
    """`detector` is one of the context sensors alone."""
    given = np.ascontiguousarray(conditions - detector.centre)
    distances = detector.score(given, np.full_like(given, np.nan)).table[:, INSTANT]
    return distances > detector.instant_view.limit(_UNFAMILIAR_CHANCE)


def explain_rows(model: Model, scored: Scored, wanted: Bools) -> tuple[Ints, Explanation]:
    """The wanted rows, and their explanations with sensors as the asset numbers them."""
    rows = np.flatnonzero(wanted)
    shape = (len(rows), MAX_BLAMED)
    whole = Explanation(np.full(shape, -1), np.zeros(shape), np.zeros(shape))
    for group in scored.groups:
        own = np.flatnonzero(wanted[group.rows])
        if not len(own):
            continue
        blamable = (~np.isnan(scored.values[group.rows[own]]) & ~model.context)[:, group.sensors]
        part = explain(group.detector, group.values, group.smoothed, group.scores, own, blamable)
        slots = np.searchsorted(rows, group.rows[own])
        whole.sensors[slots] = np.append(scored.columns[group.sensors], -1)[part.sensors]
        whole.gains[slots], whole.expected[slots] = part.gains, part.expected
    return rows, whole


@kernel
def _gather(
    tracked: Records, values: Floats, smoothed: Floats, repeats: Ints, columns: Ints,
    centre: Floats, stuck_after: Floats, lowest: Floats, highest: Floats, least_period: float,
    own: Floats, slow: Floats, scores: Records,
) -> bool:  # fmt: skip
    complete = True
    for row in range(len(values)):
        blank = scores[row]
        blank.distance = blank.p_value = blank.level = blank.evidence = blank.plain_evidence = (
            np.nan
        )
        blank.in_chain, blank.unfamiliar, blank.smoothed, blank.moved = -1, False, False, False
        for sensor in range(len(columns)):
            column = columns[sensor]
            value = values[row, column]
            # A sensor that froze outside its healthy range may be telling the truth.
            if repeats[row, column] >= stuck_after[sensor] and (
                lowest[sensor] <= value <= highest[sensor]
            ):
                value = values[row, column] = np.nan
            own[row, sensor] = np.nan if tracked[row].stopped else value - centre[sensor]
            comparable = tracked[row].period >= least_period
            slow[row, sensor] = smoothed[row, column] - centre[sensor] if comparable else np.nan
            complete &= not np.isnan(own[row, sensor])
    return complete


@kernel
def _record(
    table: Floats, limit: float, slow_limit: float, usual_lag: float, members: Ints, scores: Records
) -> None:
    for at in range(len(table)):
        row, instant, slow = scores[members[at]], table[at, INSTANT], table[at, SMOOTHED]
        row.distance, row.p_value = table[at, DISTANCE], table[at, P_VALUE]
        row.in_chain, row.smoothed = table[at, IN_CHAIN], not np.isnan(slow)
        row.level = instant / limit
        row.evidence = row.plain_evidence = (instant - 1) / (limit - 1)
        if row.smoothed:
            # What lasts is for the smoothed view to judge, so the instant one takes only the rest.
            sudden = min(instant, table[at, LAG])
            row.level = max(sudden / limit, slow / slow_limit)
            row.evidence = max((sudden - 1) / (limit - 1), (slow - 1) / (slow_limit - 1))
            row.moved = table[at, LAG] > usual_lag and row.plain_evidence < _FAMILIAR
