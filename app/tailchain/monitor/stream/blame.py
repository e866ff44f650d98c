"""Which sensors make each unusual reading so, and what they should have read."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
from tailchain.detection.tuning import INSTANT
from tailchain.detection.views.detector import CompiledView
from tailchain.detection.views.explain import MAX_BLAMED, Explanation, fill_explanation
from tailchain.monitor.learning.comparison import are_few
from tailchain.monitor.learning.model import Model
from tailchain.monitor.results import CONTRIBUTION, MAX_CONTRIBUTORS
from tailchain.monitor.state import Current
from tailchain.monitor.stream.scoring import RESIDUAL, Findings, Scored, Scorer

_ECHO = 0.5  # a sensor's level is its partner's doing if their tie accounts for this share of it
_EXCUSED_UP_TO = 2.0  # times the accepted peak
_TINY = 1e-300  # so that sensors which explain nothing share that equally
_are_few = kernel(are_few)


class Blame(NamedTuple):
    rows: Ints  # the unusual ones
    explanation: Explanation  # with sensors as the asset numbers them
    contributions: Records  # of CONTRIBUTION


def blame(
    scorer: Scorer, scored: Scored, findings: Findings, current: Current, raw: Floats
) -> Blame:
    """Also notes in the scores who is to blame, and takes the evidence from what is excused."""
    model, columns, scores = scorer.model, scorer.columns, scored.rows
    rows: Ints = scores["unusual"].nonzero()[0]
    values = scored.values.take(rows, 0)
    sensors, gains = _explain(model, scores["view"].take(rows), findings, rows, values)
    explanation, doubted = Explanation(np.empty_like(sensors), gains), np.empty(values.shape, bool)
    _assess(
        rows, values, sensors, gains, columns, model.lowest, model.highest, model.context,
        model.usual_range, model.tuning.critical_level, explanation.sensors, doubted, scores,
    )  # fmt: skip
    for excuse in current.excuses:
        others = np.append(~np.isin(current.sensors, excuse.sensors), False)
        excused = ~(others[explanation.sensors] & (gains >= 1)).any(axis=1)
        excused &= ~others[scores["blamed"][rows]]
        excused &= scores["distance"][rows] <= _EXCUSED_UP_TO * excuse.peak_distance
        scores["evidence"][rows[excused]] = 0
    expected, values = _as_told(model, values, doubted, raw.take(rows, 0).take(columns, 1))
    listed = np.empty(MAX_CONTRIBUTORS * len(rows), CONTRIBUTION)
    found = rows, sensors, gains, columns, values, expected
    return Blame(rows, explanation, listed[: _list_contributions(*found, listed)])


def _explain(
    model: Model, views: Ints, findings: Findings, rows: Ints, values: Floats
) -> Explanation:
    """Each row by the view that found it, with sensors as the model numbers them."""
    sensors, gains = np.empty((len(rows), MAX_BLAMED), np.int64), np.empty((len(rows), MAX_BLAMED))
    for view in set(views.tolist()):
        if view == RESIDUAL:
            assert findings.residuals is not None
            own = views == RESIDUAL
            blamable = ~(np.isnan(values[own]) | model.context)
            levels = np.where(blamable, findings.residuals.levels[rows[own]], -1)
            sensors[own], gains[own] = _by_residuals(model, levels)
            continue
        for members, its_sensors, detector, tables, scores in findings.groups:
            if view < len(detector.views):
                _by_distances(
                    detector.compiled[view], members, its_sensors, tables, scores.neighbours, rows,
                    views, values, model.context, sensors, gains,
                )  # fmt: skip
    return Explanation(sensors, gains)


@kernel
def _by_distances(
    view: CompiledView, members: Ints, its_sensors: Ints, tables: Floats, neighbours: Ints,
    rows: Ints, views: Ints, values: Floats, context: Bools, sensors: Ints, gains: Floats,
) -> None:  # fmt: skip
    """Explain those of the `rows` that are `members` of one group, and that this view found."""
    blamable, at = np.empty((1, len(its_sensors)), np.bool_), 0
    for slot in range(len(rows)):
        while at + 1 < len(members) and members[at] < rows[slot]:
            at += 1
        if members[at] != rows[slot] or views[slot] != view.number:
            continue
        for column, sensor in enumerate(its_sensors):
            blamable[0, column] = not (context[sensor] or np.isnan(values[slot, sensor]))
        fill_explanation(
            view, tables[view.number][at : at + 1], neighbours[view.number][at : at + 1], blamable,
            sensors[slot : slot + 1], gains[slot : slot + 1],
        )  # fmt: skip
        for pick in range(MAX_BLAMED):
            if sensors[slot, pick] >= 0:
                sensors[slot, pick] = its_sensors[sensors[slot, pick]]


@kernel
def _assess(
    rows: Ints, values: Floats, sensors: Ints, gains: Floats, columns: Ints, lowest: Floats,
    highest: Floats, context: Bools, usual_range: Floats, critical_level: float, numbered: Ints,
    doubted: Bools, scores: Records,
) -> None:  # fmt: skip
    """Fill in the scores, the sensors as the asset has them `numbered`, and those `doubted`."""
    for slot in range(len(rows)):
        first = at_fault = blamable = others = rare = 0
        for sensor in range(len(columns)):
            doubted[slot, sensor] = False
        for pick in range(MAX_BLAMED):
            sensor = sensors[slot, pick]
            numbered[slot, pick] = columns[sensor] if sensor >= 0 else -1
            first = pick if gains[slot, pick] > gains[slot, first] else first
            if gains[slot, pick] >= 1:
                doubted[slot, sensor], at_fault = True, at_fault + 1
        for sensor in range(len(columns)):
            value, blamable = values[slot, sensor], blamable + (not context[sensor])
            if not (doubted[slot, sensor] or np.isnan(value)):
                others += 1
                rare += value < usual_range[0, sensor] or value > usual_range[1, sensor]
        score, chief = scores[rows[slot]], sensors[slot, first]
        varies = lowest[chief] < highest[chief]
        score.blamed = numbered[slot, first]
        score.critical = varies and score.severity >= critical_level
        # A sensor that leaves the others is less surely at fault if they are on new ground too.
        score.few = varies and _are_few(at_fault, blamable) and 2 * rare <= others
        doubted[slot, chief] |= chief >= 0


def _by_residuals(model: Model, levels: Floats) -> Explanation:
    """A fault in one sensor shows in those tied to it too. They are listed, but not as at fault."""
    order = np.argsort(-levels, axis=1, kind="stable")[:, :MAX_CONTRIBUTORS]
    ranked = np.take_along_axis(levels, order, axis=1)
    precision = model.detector.views[INSTANT].space.precision
    own = np.sqrt(precision.diagonal())
    ties = np.abs(precision[order[:, :1], order]) / own[order[:, :1]] / own[order]
    gains, listed = ranked**2, ranked > model.tuning.least_level
    echoes = ties * ranked[:, :1] > _ECHO * ranked
    echoes[:, 0], listed[:, 0] = False, True
    gains = np.where(echoes, np.minimum(gains, 1) / 2, gains)
    room = (0, 0), (0, MAX_BLAMED - order.shape[1])
    sensors = np.pad(np.where(listed, order, -1), room, constant_values=-1)
    return Explanation(sensors, np.pad(gains * listed, room))


def _as_told(model: Model, values: Floats, doubted: Bools, sent: Floats) -> tuple[Floats, Floats]:
    """Expected and actual values as they were sent, except a counter's, which is its rate."""
    expected = model.mixture.predict(values, doubted).expected
    kinds = {each.sensor: each.kind for each in model.summary.kinds}
    for column, name in enumerate(model.summary.sensors if kinds else ()):
        if kinds.get(name) == "counter":
            sent[:, column] = values[:, column]
        elif kinds.get(name) == "angle":
            expected[:, column] += sent[:, column] - values[:, column]
    return expected, sent


@kernel
def _list_contributions(
    rows: Ints, sensors: Ints, gains: Floats, columns: Ints, values: Floats, expected: Floats,
    listed: Records,
) -> int:  # fmt: skip
    """Each row's largest few, largest first. Gives how many there are."""
    count = 0
    for slot in range(len(rows)):
        taken, total = 0, 0.0  # a bit for each pick
        for pick in range(MAX_BLAMED):
            total += (gains[slot, pick] + _TINY) * (sensors[slot, pick] >= 0)
        for _ in range(MAX_CONTRIBUTORS):
            best = -1
            for pick in range(MAX_BLAMED):
                if not taken >> pick & 1 and (best < 0 or gains[slot, pick] > gains[slot, best]):
                    best = pick
            taken, sensor = taken | 1 << best, sensors[slot, best]
            if sensor >= 0:
                found, count = listed[count], count + 1
                found.row, found.sensor = rows[slot], columns[sensor]
                found.share, found.value = (gains[slot, best] + _TINY) / total, values[slot, sensor]
                found.expected = expected[slot, sensor]
    return count
