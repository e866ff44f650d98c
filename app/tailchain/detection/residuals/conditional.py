"""The kernels that predict each sensor from the others, under a mixture.

A cell is what one part says of one sensor, and is numbered `sensor * parts + part`. The costly
steps loop over all the cells at once, so that they vectorise even for one row of a few sensors.
"""

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.detection.residuals.inverse import invert

_FREEDOM = 6  # each part is read as a Student t, so that a far reading leans on several


@kernel
def predict(
    points: Floats, means: Floats, precisions: Floats, log_weights: Floats, extrapolation: float,
    widening: float, expected: Floats, spreads: Floats,
) -> None:  # fmt: skip
    parts, sensors = means.shape
    absent, lacking = np.empty(sensors, np.int64), 0
    covariances = np.empty((parts, 0, 0))  # of the absent sensors, given the rest
    offset, pulls = np.empty(sensors), np.empty(sensors)
    variances, freedoms, rarities, shifts, others, doubts, roots, weights = np.empty(
        (8, sensors * parts)
    )
    for row in range(len(points)):
        point, same = points[row], row > 0
        for sensor in range(sensors):
            same = same and np.isnan(point[sensor]) == np.isnan(points[row - 1, sensor])
        if not same:
            lacking = 0
            for sensor in range(sensors):
                if np.isnan(point[sensor]):
                    absent[lacking] = sensor
                    lacking += 1
            covariances = np.empty((parts, lacking, lacking))
            _leave_out(
                precisions, log_weights, point, absent, covariances, variances, freedoms, rarities
            )

        for part in range(parts):
            for sensor in range(sensors):
                pulls[sensor] = offset[sensor] = 0.0
            for sensor in range(sensors):
                if not np.isnan(point[sensor]):
                    offset[sensor] = step = point[sensor] - means[part, sensor]
                    for other in range(sensors):
                        pulls[other] += step * precisions[part, sensor, other]
            # With the absent sensors at their likeliest, the pulls are those of the rest alone.
            for at in range(lacking):
                for other in range(lacking):
                    offset[absent[at]] -= covariances[part, at, other] * pulls[absent[other]]
            for at in range(lacking):
                for other in range(sensors):
                    pulls[other] += offset[absent[at]] * precisions[part, absent[at], other]
            square = 0.0
            for sensor in range(sensors):
                square += pulls[sensor] * offset[sensor]
            for sensor in range(sensors):
                cell = sensor * parts + part
                miss = 0.0 if np.isnan(point[sensor]) else pulls[sensor] * variances[cell]
                shifts[cell], others[cell] = offset[sensor] - miss, square - miss * pulls[sensor]

        for cell in range(len(others)):
            far = (max(others[cell], 0.0) + _FREEDOM) / freedoms[cell]
            doubt = variances[cell] * min(far, 1 + widening * (far - 1))
            doubts[cell] = doubt + (extrapolation * shifts[cell]) ** 2 * max(1 - 2 / far, 0.0)
            roots[cell] = 1 / np.sqrt(far * rarities[cell])
        for sensor in range(sensors):  # As shares of the largest, no power overflows.
            top = 0.0
            for cell in range(sensor * parts, (sensor + 1) * parts):
                top = max(top, roots[cell])
            scale = 1 / top
            for cell in range(sensor * parts, (sensor + 1) * parts):
                roots[cell] *= scale
                weights[cell] = roots[cell] if np.isnan(point[sensor]) else 1.0
        power = _FREEDOM + sensors - lacking - 1  # An absent sensor's is one more.
        while power:
            for cell in range(len(roots)):
                weights[cell] *= roots[cell] if power & 1 else 1.0
                roots[cell] *= roots[cell]
            power >>= 1

        for sensor in range(sensors):
            total, mean, variance = 0.0, 0.0, 0.0
            for part in range(parts):
                cell = sensor * parts + part
                total += weights[cell]
                mean += weights[cell] * (means[part, sensor] + shifts[cell])
            mean /= total
            for part in range(parts):
                cell = sensor * parts + part
                apart = means[part, sensor] + shifts[cell] - mean
                variance += weights[cell] * (doubts[cell] + apart * apart)
            expected[row, sensor], spreads[row, sensor] = mean, np.sqrt(variance / total)


@kernel
def _leave_out(
    precisions: Floats, log_weights: Floats, point: Floats, absent: Ints, covariances: Floats,
    variances: Floats, freedoms: Floats, rarities: Floats,
) -> None:  # fmt: skip
    """What stays the same for each cell while the same sensors are absent.

    A cell's weight will be `(far * rarity) ** (-freedom / 2)`, where `far` is the others' distance.
    """
    parts, lacking, _ = covariances.shape
    for part in range(parts):
        covariance, precision = covariances[part], precisions[part]
        for at in range(lacking):
            for other in range(lacking):
                covariance[at, other] = precision[absent[at], absent[other]]
        log_weight, passed = log_weights[part] - invert(covariance) / 2, 0
        for sensor in range(len(point)):
            cell, prior = sensor * parts + part, log_weight
            freedoms[cell] = _FREEDOM + len(point) - lacking
            if np.isnan(point[sensor]):
                variances[cell] = covariance[passed, passed]
                passed += 1
            else:
                own, links = precision[sensor, sensor], precision[sensor]
                for at in range(lacking):
                    for other in range(lacking):
                        own -= links[absent[at]] * covariance[at, other] * links[absent[other]]
                variances[cell], prior = 1 / own, prior - np.log(own) / 2
                freedoms[cell] -= 1
            rarities[cell] = np.exp(-2 * prior / freedoms[cell])
