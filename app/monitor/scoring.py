"""Scoring tracked readings against a model, whichever of their sensors are usable."""

from typing import NamedTuple

import numpy as np

from app.detection.arrays import Bools, Floats, Ints, Records, kernel
from app.detection.detector import DISTANCE, IN_CHAIN, INSTANT, LAG, P_VALUE, SMOOTHED, Detector, Scores
from app.detection.explain import MAX_BLAMED, Explanation, explain
from app.monitor.model import Model
from app.monitor.tracking import Tracked, columns_of

SMALL_P = 0.01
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
    """Readings that share a set of usable sensors."""

    rows: Ints | None  # None for the whole batch
    present: Bools | None  # None for all the model's sensors
    detector: Detector
    values: Floats
    smoothed: Floats
    scores: Scores


class Scored(NamedTuple):
    rows: Records  # of SCORE, NaN where there was nothing to score
    groups: list[Group]
    columns: Ints  # of the model's sensors among the asset's


def score(model: Model, tracked: Tracked, sensors: tuple[str, ...]) -> Scored:
    """Also blanks stuck values in `tracked`, so that they are not learnt."""
    columns = columns_of(model.summary.sensors, sensors)
    count = len(tracked.rows)
    values, smoothed = np.empty((count, len(columns))), np.empty((count, len(columns)))
    rows = np.empty(count, SCORE)
    complete = _gather(
        *tracked, columns, model.detector.centre, model.stuck_after, model.lowest, model.highest,
        values, smoothed, rows,
    )  # fmt: skip
    if complete:
        scores = model.detector.score(values, smoothed)
        groups = [Group(None, None, model.detector, values, smoothed, scores)]
    else:
        groups = _score_apart(model, values, smoothed)
    for group in groups:
        members = np.arange(count) if group.rows is None else group.rows
        limits = group.detector.limits(model.alarm_chance)
        _record(group.scores.table, *limits, group.detector.usual_lag, members, rows)
    if model.has_context:
        for members, mask in _by_sensors(np.where(model.context, values, np.nan), model.context):
            conditions = (values[members] + model.detector.centre)[:, mask]
            rows["unfamiliar"][members] = unfamiliar(model.detector_for(mask), conditions)
    return Scored(rows, groups, columns)


def unfamiliar(detector: Detector, conditions: Floats) -> Bools:
    """`detector` is one of the context sensors alone."""
    given = np.ascontiguousarray(conditions - detector.centre)
    distances = detector.score(given, np.full_like(given, np.nan)).table[:, INSTANT]
    return distances > detector.instant_view.limit(_UNFAMILIAR_CHANCE)


def _by_sensors(values: Floats, needed: Bools) -> list[tuple[Ints, Bools]]:
    """Rows that have at least one `needed` sensor, grouped by which sensors they have."""
    present = ~np.isnan(values)
    members: dict[bytes, list[int]] = {}
    for row in np.flatnonzero((present & needed).any(axis=1)).tolist():
        members.setdefault(present[row].tobytes(), []).append(row)
    return [(np.array(listed), present[listed[0]]) for listed in members.values()]


def _score_apart(model: Model, values: Floats, smoothed: Floats) -> list[Group]:
    groups = []
    for rows, mask in _by_sensors(values, ~model.context):
        detector = model.detector_for(mask)
        shift = model.detector.centre[mask] - detector.centre
        own, slow = (np.ascontiguousarray(v[rows][:, mask] + shift) for v in (values, smoothed))
        groups.append(Group(rows, mask, detector, own, slow, detector.score(own, slow)))
    return groups


def explain_rows(model: Model, scored: Scored, wanted: Bools) -> tuple[Ints, Explanation]:
    """The wanted rows, and their explanations with sensors as the asset numbers them."""
    rows = np.flatnonzero(wanted)
    shape = (len(rows), MAX_BLAMED)
    whole = Explanation(np.full(shape, -1), np.zeros(shape), np.zeros(shape))
    for group in scored.groups:
        own = rows if group.rows is None else np.flatnonzero(wanted[group.rows])
        if not len(own):
            continue
        present = slice(None) if group.present is None else group.present
        blamable = ~model.context[present]
        part = explain(group.detector, group.values, group.smoothed, group.scores, own, blamable)
        slots = slice(None) if group.rows is None else np.searchsorted(rows, group.rows[own])
        whole.sensors[slots] = np.append(scored.columns[present], -1)[part.sensors]
        whole.gains[slots], whole.expected[slots] = part.gains, part.expected
    return rows, whole


@kernel
def _gather(
    tracked: Records, values: Floats, smoothed: Floats, repeats: Ints, columns: Ints,
    centre: Floats, stuck_after: Floats, lowest: Floats, highest: Floats, own: Floats,
    slow: Floats, scores: Records,
) -> bool:  # fmt: skip
    complete = True
    for row in range(len(values)):
        blank = scores[row]
        blank.distance = blank.p_value = blank.level = blank.evidence = blank.plain_evidence = np.nan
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
            slow[row, sensor] = smoothed[row, column] - centre[sensor]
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
