"""Which sensors make a reading unusual.

Whitening smears one sensor's fault over every axis, so the parts of the distance say little.
Instead, sensors are set right one at a time, each time the one that shortens the distance most.
"""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.views.detector import Detector
from tailchain.detection.views.space import within_reach

MAX_BLAMED = 12
_NOISE = 9.0  # a squared distance that a healthy sensor explains now and then
_BEYOND_DOUBT = 7.0  # a distance that it never explains


class Explanation(NamedTuple):
    """For each reading, up to `MAX_BLAMED` sensors, in the order they were picked."""

    sensors: Ints  # -1 past the last
    gains: Floats  # the squared distance that each explains; above 1, it is surely at fault

    def shares(self) -> Floats:
        gains = self.gains + 1e-300 * (self.sensors >= 0)
        shares: Floats = gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)
        return shares


def explain(
    detector: Detector, view: int, table: Floats, neighbours: Ints, blamable: Bools
) -> Explanation:
    """Explain rows that were scored in a view. `blamable` is by sensor, or by row and sensor."""
    own, shape = detector.views[view], (len(table), MAX_BLAMED)
    found = Explanation(np.full(shape, -1), np.zeros(shape))
    _blame(
        table, own.rows, own.usable[neighbours[:, : detector.k]], own.space.unit, own.space.reach,
        own.space.matrix, max(2 * own.scale, _BEYOND_DOUBT),
        np.full(table.shape, blamable), *found,
    )  # fmt: skip
    return found


@kernel
def _blame(
    queries: Floats, reference: Floats, near: Ints, unit: Floats, reach: Floats, matrix: Floats,
    scale: float, blamable: Bools, sensors: Ints, gains: Floats,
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
                usual += reference[near[row, rank], sensor]
            step = (queries[row, sensor] - usual / near.shape[1]) / unit[sensor]
            step = within_reach(step, reach[sensor])
            for axis in range(count):
                offset[axis] += step * matrix[sensor, axis]
        for sensor in range(count):
            total = length = 0.0
            for axis in range(count):
                total += offset[axis] * matrix[sensor, axis]
                length += matrix[sensor, axis] ** 2
            along[sensor], lengths[sensor] = total, length if blamable[row, sensor] else 0.0

        first = 0.0
        for pick in range(MAX_BLAMED):
            best, gain = -1, max(_NOISE, first * 1e-20) if pick else -1.0
            for sensor in range(count):
                if lengths[sensor] > 1e-9 and along[sensor] ** 2 / lengths[sensor] > gain:
                    best, gain = sensor, along[sensor] ** 2 / lengths[sensor]
            if best < 0:
                break
            first = max(first, gain)
            sensors[row, pick], gains[row, pick] = best, gain / scale**2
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
