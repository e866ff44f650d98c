"""Which sensors make each unusual reading so, and what they should have read."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records
from tailchain.detection.tuning import INSTANT
from tailchain.detection.views.explain import MAX_BLAMED, Explanation, explain
from tailchain.monitor.learning.comparison import are_few
from tailchain.monitor.learning.model import Model
from tailchain.monitor.results import CONTRIBUTION, MAX_CONTRIBUTORS
from tailchain.monitor.state import Current
from tailchain.monitor.stream.scoring import RESIDUAL, Scored

_ECHO = 0.5  # a sensor's level is its partner's doing if their tie accounts for this share of it
_EXCUSED_UP_TO = 2.0  # times the accepted peak


class Blame(NamedTuple):
    rows: Ints  # the unusual ones
    explanation: Explanation  # with sensors as the asset numbers them
    contributions: Records  # of CONTRIBUTION


def blame(model: Model, scored: Scored, current: Current, raw: Floats) -> Blame:
    """Also notes in the scores who is to blame, and takes the evidence from what is excused."""
    scores = scored.rows
    unusual = scores["unusual"]
    rows = unusual.nonzero()[0]
    sensors, gains = np.full((len(rows), MAX_BLAMED), -1), np.zeros((len(rows), MAX_BLAMED))
    for group in scored.groups:
        views = np.where(unusual[group.rows], scores["view"][group.rows], -1)
        numbers = np.append(np.arange(len(scored.columns))[group.sensors], -1)
        for view in set(views.tolist()) - {-1}:
            own = np.flatnonzero(views == view)
            members = group.rows[own]
            slots = np.searchsorted(rows, members)
            blamable = ~np.isnan(scored.values[members]) & ~model.context
            if view == RESIDUAL:
                assert scored.residuals is not None
                levels = np.where(blamable, scored.residuals.levels[members], -1)
                sensors[slots], gains[slots] = _by_residuals(model, levels)
            else:
                table, near = group.tables[view, own], group.scores.neighbours[view][own]
                found = explain(group.detector, view, table, near, blamable[:, group.sensors])
                sensors[slots], gains[slots] = numbers[found.sensors], found.gains

    explanation = Explanation(np.append(scored.columns, -1)[sensors], gains)
    scores["blamed"][rows] = explanation.sensors[np.arange(len(rows)), gains.argmax(axis=1)]
    varies = (model.lowest < model.highest)[sensors[np.arange(len(rows)), gains.argmax(axis=1)]]
    scores["critical"][rows] = varies & (scores["severity"][rows] >= model.tuning.critical_level)
    scores["few"][rows] = varies & are_few((gains >= 1).sum(axis=1), int((~model.context).sum()))
    scores["few"][rows] &= _others_as_usual(model, scored.values[rows], sensors, gains)
    for excuse in current.excuses:
        others = np.append(~np.isin(current.sensors, excuse.sensors), False)
        excused = ~(others[explanation.sensors] & (gains >= 1)).any(axis=1)
        excused &= ~others[scores["blamed"][rows]]
        excused &= scores["distance"][rows] <= _EXCUSED_UP_TO * excuse.peak_distance
        scores["evidence"][rows[excused]] = 0
    contributions = _contributions(model, scored, rows, Explanation(sensors, gains), raw)
    return Blame(rows, explanation, contributions)


def _others_as_usual(model: Model, values: Floats, sensors: Ints, gains: Floats) -> Bools:
    """A sensor that leaves the others is less surely at fault if they are on new ground too."""
    others = np.pad(~np.isnan(values), ((0, 0), (0, 1)))
    others[np.arange(len(values))[:, None], np.where(gains >= 1, sensors, -1)] = False
    rare = others[:, :-1] & ((values < model.usual_range[0]) | (values > model.usual_range[1]))
    usual: Bools = 2 * rare.sum(axis=1) <= others.sum(axis=1)
    return usual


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


def _contributions(
    model: Model,
    scored: Scored,
    rows: Ints,
    explanation: Explanation,
    raw: Floats,
) -> Records:
    values, (sensors, gains) = scored.values[rows], explanation
    doubted = np.zeros((len(rows), values.shape[1] + 1), np.bool_)
    everyone = np.arange(len(rows))
    doubted[everyone[:, None], np.where(gains >= 1, sensors, -1)] = True
    doubted[everyone, sensors[everyone, gains.argmax(axis=1)]] = True
    expected = model.mixture.predict(values, doubted[:, :-1]).expected
    # Values are told as they were sent, except a counter's, which is its rate.
    kinds = {each.sensor: each.kind for each in model.summary.kinds}
    kind = np.array([kinds.get(name, "") for name in model.summary.sensors])
    sent = np.where(kind == "counter", values, raw[rows][:, scored.columns])
    expected, values = expected + (kind == "angle") * (sent - values), sent

    order = np.argsort(-gains, axis=1, kind="stable")[:, :MAX_CONTRIBUTORS]
    slots, ranks = np.nonzero(np.take_along_axis(sensors, order, axis=1) >= 0)
    picks = order[slots, ranks]
    found, cells = np.empty(len(slots), CONTRIBUTION), (slots, sensors[slots, picks])
    found["row"], found["sensor"] = rows[slots], scored.columns[cells[1]]
    found["share"] = explanation.shares()[slots, picks]
    found["value"], found["expected"] = values[cells], expected[cells]
    return found
