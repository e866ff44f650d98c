"""Which sensors make a reading unusual.

Whitening smears one sensor's fault over every axis, so the parts of the distance say little.
Instead, sensors are set right one at a time, each time the one that shortens the distance most.
"""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.views.detector import CompiledView, Detector
from tailchain.detection.views.space import within_reach

MAX_BLAMED = 12
_NOISE = 9.0  # a squared distance that a healthy sensor explains now and then
_BEYOND_DOUBT = 7.0  # a distance that it never explains


class Explanation(NamedTuple):
    """For each reading, up to `MAX_BLAMED` sensors, in the order they were picked."""

    sensors: Ints  # -1 past the last
    gains: Floats  # the squared distance that each explains; above 1, it is surely at fault


def explain(
    detector: Detector, view: int, table: Floats, neighbours: Ints, blamable: Bools
) -> Explanation:
    """Explain rows that were scored in a view. `blamable` is by sensor, or by row and sensor."""
    shape = len(table), MAX_BLAMED
    found = Explanation(np.empty(shape, np.int64), np.empty(shape))
    fill_explanation(
        detector.compiled[view], np.ascontiguousarray(table),
        np.ascontiguousarray(neighbours[:, : detector.k]), np.full(table.shape, blamable), *found,
    )  # fmt: skip
    return found


@kernel
def fill_explanation(
    view: CompiledView, queries: Floats, near: Ints, blamable: Bools, sensors: Ints, gains: Floats
) -> None:
    """Orthogonal matching pursuit over the sensors' directions in the space."""
    unit, reach, matrix = view.unit, view.reach, view.matrix
    count, scale = len(unit), max(2 * view.scale, _BEYOND_DOUBT)
    offset, along, lengths = np.empty(count), np.empty(count), np.empty(count)
    basis, overlaps = np.empty((MAX_BLAMED, count)), np.empty((MAX_BLAMED, count))
    for row in range(len(queries)):
        for pick in range(MAX_BLAMED):
            sensors[row, pick], gains[row, pick] = -1, 0.0
        for axis in range(count):
            offset[axis] = 0.0
        for sensor in range(count):
            usual = 0.0
            for rank in range(near.shape[1]):
                usual += view.rows[view.usable[near[row, rank]], sensor]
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
