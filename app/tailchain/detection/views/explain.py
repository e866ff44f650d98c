"""Which sensors make a reading unusual, and what healthy readings say they should be.

Whitening smears one sensor's fault over every axis, so the parts of the distance say little.
Instead, sensors are set right one at a time, each time the one that shortens the distance most.
"""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.views.detector import INSTANT, SMOOTHED, Detector, Scores

MAX_BLAMED = 12
_NOISE = 9.0  # a squared distance that a healthy sensor explains now and then
_BEYOND_DOUBT = 7.0  # a distance that it never explains
_PEERS = 10
_SAME_MODE = 6.0  # units
_MOST_GROUPS = 8


class Explanation(NamedTuple):
    """For each reading, up to `MAX_BLAMED` sensors, in the order they were picked."""

    sensors: Ints  # -1 past the last
    gains: Floats  # the squared distance that each explains; above 1, it is surely at fault
    expected: Floats

    def shares(self) -> Floats:
        gains = self.gains + 1e-300 * (self.sensors >= 0)
        shares: Floats = gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)
        return shares


def explain(
    detector: Detector,
    values: Floats,
    smoothed: Floats,
    scores: Scores,
    rows: Ints,
    blamable: Bools,
) -> Explanation:
    """Explain some `rows` of a scored batch, each in the view where it lies furthest out.

    `blamable` has an entry for each sensor, or for each of `rows` and each sensor.
    """
    shape = (len(rows), MAX_BLAMED)
    found = Explanation(np.full(shape, -1), np.zeros(shape), np.zeros(shape))
    blamable = np.broadcast_to(blamable, (len(rows), values.shape[1])).copy()
    slow = scores.table[rows, SMOOTHED] > scores.table[rows, INSTANT]
    views = (
        (detector.instant_view, values, detector.values, ~slow),
        (detector.smoothed_view, smoothed, detector.smoothed, slow),
    )
    for number, (view, queries, reference, chosen) in enumerate(views):
        if view is not None and chosen.any():
            near = scores.neighbours[number][rows[chosen], : detector.k]
            space = view.space
            _blame(
                queries[rows[chosen]], reference, detector.settled_rows[near] if number else near,
                space.unit, space.reach, space.matrix, max(2 * view.scale, _BEYOND_DOUBT), blamable,
                np.flatnonzero(chosen), found.sensors, found.gains,
            )  # fmt: skip
    return found._replace(expected=expected_values(detector, values[rows], found.sensors))


def expected_values(detector: Detector, values: Floats, sensors: Ints) -> Floats:
    """What each row's `sensors` should be, judging by its other sensors alone."""
    space = detector.instant_view.space
    expected = np.zeros(sensors.shape)
    _expect(values, detector.values, space.unit, detector.precision, sensors, expected)
    return expected + detector.centre[sensors]


def expected_of_all(detector: Detector, values: Floats, blamable: Bools) -> Floats:
    """What every sensor should be. A faulty or missing sensor is not used to judge the others."""
    absent = np.isnan(values)
    values = np.where(absent, 0.0, values)
    unsettled = np.full_like(values, np.nan)
    scores = detector.score(values, unsettled)
    rows = np.flatnonzero(scores.table[:, INSTANT] > 1)
    blamed = explain(detector, values, unsettled, scores, rows, blamable).sensors
    doubted = np.hstack([absent, absent[:, :1]])
    doubted[rows[:, None], blamed] = True
    expected = np.empty_like(values)
    # With many sensors, several are set aside at a time, which bounds the work for each row.
    count = values.shape[1]
    groups = min(count, _MOST_GROUPS)
    for group in range(groups):
        own = np.arange(count) % groups == group
        aside = doubted[:, :-1] | own
        expected[:, own] = expected_at(detector, values, aside)[:, own]
    return expected


def expected_at(detector: Detector, values: Floats, cells: Bools) -> Floats:
    """What the marked cells should be. The others hold nothing of use."""
    order = np.argsort(~cells, axis=1, kind="stable")
    listed = np.where(np.take_along_axis(cells, order, axis=1), order, -1)
    found = np.empty_like(values)
    np.put_along_axis(found, order, expected_values(detector, values, listed), axis=1)
    return found


@kernel
def _blame(
    queries: Floats, reference: Floats, near: Ints, unit: Floats, reach: Floats, matrix: Floats,
    scale: float, blamable: Bools, slots: Ints, sensors: Ints, gains: Floats,
) -> None:  # fmt: skip
    """Orthogonal matching pursuit over the sensors' directions in the space."""
    count = len(unit)
    offset, along, lengths = np.empty(count), np.empty(count), np.empty(count)
    basis, overlaps = np.empty((MAX_BLAMED, count)), np.empty((MAX_BLAMED, count))
    for row in range(len(queries)):
        for axis in range(count):
            offset[axis] = 0.0
        for sensor in range(count):
            usual = 0.0
            for rank in range(near.shape[1]):
                usual += reference[sensor, near[row, rank]]
            step = (queries[row, sensor] - usual / near.shape[1]) / unit[sensor]
            step = max(-reach[sensor], min(reach[sensor], step))
            for axis in range(count):
                offset[axis] += step * matrix[sensor, axis]
        for sensor in range(count):
            total = length = 0.0
            for axis in range(count):
                total += offset[axis] * matrix[sensor, axis]
                length += matrix[sensor, axis] ** 2
            along[sensor], lengths[sensor] = total, length if blamable[slots[row], sensor] else 0.0

        first = 0.0
        for pick in range(MAX_BLAMED):
            best, gain = -1, max(_NOISE, first * 1e-20) if pick else -1.0
            for sensor in range(count):
                if lengths[sensor] > 1e-9 and along[sensor] ** 2 / lengths[sensor] > gain:
                    best, gain = sensor, along[sensor] ** 2 / lengths[sensor]
            if best < 0:
                break
            first = max(first, gain)
            sensors[slots[row], pick], gains[slots[row], pick] = best, gain / scale**2
            norm = np.sqrt(lengths[best])
            for axis in range(count):
                basis[pick, axis] = matrix[best, axis] / norm
            for earlier in range(pick):
                for axis in range(count):
                    basis[pick, axis] -= overlaps[earlier, best] / norm * basis[earlier, axis]
            explained = along[best] / norm
            for sensor in range(count):
                overlap = 0.0
                for axis in range(count):
                    overlap += basis[pick, axis] * matrix[sensor, axis]
                overlaps[pick, sensor] = overlap
                along[sensor] -= explained * overlap
                lengths[sensor] -= overlap**2
            lengths[best] = 0.0


@kernel
def _expect(
    values: Floats, reference: Floats, unit: Floats, precision: Floats,
    sensors: Ints, expected: Floats,
) -> None:  # fmt: skip
    """The mean of the nearest rows on the trusted sensors, moved along the healthy correlations."""
    count, size = reference.shape
    squares, trusted = np.empty(size, np.float32), np.empty(count, np.bool_)
    peers, usual, offset = np.empty(_PEERS, np.int64), np.empty(count), np.empty(count)
    for row in range(len(values)):
        for sensor in range(count):
            trusted[sensor] = True
        picks = 0
        while picks < sensors.shape[1] and sensors[row, picks] >= 0:
            trusted[sensors[row, picks]] = False
            picks += 1
        for other in range(size):
            squares[other] = 0
        for sensor in range(count):
            if trusted[sensor]:
                value, weight = np.float32(values[row, sensor]), np.float32(1 / unit[sensor])
                for other in range(size):
                    squares[other] += ((reference[sensor, other] - value) * weight) ** 2
        for other in range(size):
            rank = min(other, _PEERS - 1)
            if other < _PEERS or squares[other] < squares[peers[rank]]:
                while rank and squares[peers[rank - 1]] > squares[other]:
                    peers[rank] = peers[rank - 1]
                    rank -= 1
                peers[rank] = other
        for sensor in range(count):
            total = 0.0
            for rank in range(_PEERS if picks < count else size):
                total += reference[sensor, peers[rank] if picks < count else rank]
            usual[sensor] = total / (_PEERS if picks < count else size)
            step = (values[row, sensor] - usual[sensor]) / unit[sensor]
            # A correlation is trusted only near where it was measured.
            offset[sensor] = max(-3.0, min(3.0, step)) if trusted[sensor] else 0.0
        for pick in range(picks if picks < count else 0):
            # The peers may come from modes that differ in this sensor alone: take the nearest.
            sensor, nearest, total, agreeing = sensors[row, pick], np.inf, 0.0, 0
            own = 0.0 if np.isnan(values[row, sensor]) else values[row, sensor]
            for rank in range(_PEERS):
                if abs(reference[sensor, peers[rank]] - own) <= abs(nearest - own):
                    nearest = reference[sensor, peers[rank]]
            for rank in range(_PEERS):
                if abs(reference[sensor, peers[rank]] - nearest) <= _SAME_MODE * unit[sensor]:
                    total, agreeing = total + reference[sensor, peers[rank]], agreeing + 1
            usual[sensor] = total / agreeing
        for _ in range(1 if picks == 1 else 20):
            for pick in range(picks):
                sensor, pull = sensors[row, pick], 0.0
                for other in range(count):
                    pull += precision[sensor, other] * offset[other]
                offset[sensor] -= pull / precision[sensor, sensor]
        for pick in range(picks):
            sensor = sensors[row, pick]
            expected[row, pick] = usual[sensor] + offset[sensor] * unit[sensor]
