"""The space in which distances are measured: readings whitened by their healthy covariance.

Whitening makes units irrelevant and turns a broken correlation into a long distance.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailchain.detection.arrays import Floats, kernel

_RIDGE = 1e-4  # no direction counts as quieter than this share of a sensor's variance
# A sensor that never moved has no unit, so any clear change is far, and grows as its log.
_CONSTANT_REACH = 40.0
_FARTHEST = 1e30


@dataclass(frozen=True)
class Space:
    unit: Floats  # each sensor's scale
    reach: Floats  # how many units a sensor can count for
    matrix: Floats  # from scaled readings to the space

    def project(self, values: Floats) -> Floats:
        """Exactly the same for a row whatever batch it is in, which BLAS does not promise."""
        points = np.empty(values.shape)
        project(np.ascontiguousarray(values), self.unit, self.reach, self.matrix, points)
        return points

    @cached_property
    def precision(self) -> Floats:
        return self.matrix @ self.matrix.T

    def project_reference(self, values: Floats) -> Floats:
        return values @ (self.matrix / self.unit[:, None])


@kernel
def within_reach(units: float, reach: float) -> float:
    if abs(units) > reach:
        return math.copysign(reach + math.log10(abs(units) / reach), units)
    return units


@kernel
def project(values: Floats, unit: Floats, reach: Floats, matrix: Floats, points: Floats) -> None:
    sensors = len(unit)
    for row in range(len(values)):
        for axis in range(sensors):
            points[row, axis] = 0.0
        for sensor in range(sensors):
            scaled = within_reach(values[row, sensor] / unit[sensor], reach[sensor])
            for axis in range(sensors):
                points[row, axis] += scaled * matrix[sensor, axis]


def whitenings(covariances: Floats, room: Floats, rows: int, resolution: Floats) -> list[Space]:
    """A space for each covariance. They were measured on `rows` rows; `room` is allowed besides."""
    # With few rows for each sensor, the weakest directions look quieter than they are.
    ridge = _RIDGE + (len(room) / rows) ** 4
    covariances = covariances * (1 + ridge * np.eye(len(room))) + room
    units = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    strengths, axes = np.linalg.eigh(covariances / (units[:, None] * units[:, :, None]))
    matrices = (axes / np.sqrt(np.maximum(strengths, 1e-12))[:, None]) @ axes.mT
    reach = np.where(resolution > 0, _FARTHEST, _CONSTANT_REACH)
    # Copied, or a space that is kept would keep the others in memory.
    return [
        Space(unit.copy(), reach, each.copy()) for unit, each in zip(units, matrices, strict=True)
    ]
