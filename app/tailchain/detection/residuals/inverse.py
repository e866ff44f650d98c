"""Inverting small covariances inside a kernel, where LAPACK's calls cost more than their work."""

import numpy as np

from tailchain.detection.arrays import Floats, kernel


@kernel
def invert(matrix: Floats) -> float:
    """Gauss-Jordan in place, for a positive definite matrix. Gives the log of its determinant."""
    size, log_determinant = len(matrix), 0.0
    scaled = np.empty(size)
    for at in range(size):
        pivot, matrix[at, at] = matrix[at, at], 1.0
        log_determinant += np.log(pivot)
        for column in range(size):
            matrix[at, column] = scaled[column] = matrix[at, column] / pivot
        for other in range(size):
            if other != at:
                factor, matrix[other, at] = matrix[other, at], 0.0
                for column in range(size):
                    matrix[other, column] -= factor * scaled[column]
    return log_determinant
