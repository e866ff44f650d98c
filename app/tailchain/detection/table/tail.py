"""P-values for a table's own rows, from their k-th-neighbour distances: the first paper's method.

The live monitor calibrates on held-out healthy time. A table has none, and holds its outliers.
"""

from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.distributions.families import FamilyFit, fit_families

P_THRESHOLD = 0.01
_FIT_SAMPLE = 4000
_SMALLEST_P = 1e-300


@dataclass(frozen=True)
class TableTail:
    sample: Floats
    """The sorted distances that describe an ordinary row."""
    fits: list[FamilyFit]
    """Fitted to those above zero, best QQ R² first."""

    @property
    def chosen(self) -> FamilyFit | None:
        """A power law ends at the largest distance seen, so it cannot judge anything beyond."""
        return next((fit for fit in self.fits if fit.name != "power_law"), None)

    def p_values(self, distances: Floats) -> Floats:
        count = len(self.sample)
        as_far = count - np.searchsorted(self.sample, distances)
        if self.chosen:
            fitted = np.exp(self.chosen.logsf(distances)) * np.count_nonzero(self.sample) / count
            # Where no family fits, one must not call a common distance rare.
            p = np.maximum(fitted, (as_far - 1) / (2 * count))
        else:
            beyond = self.sample[-1] / np.maximum(distances, _SMALLEST_P) / count
            p = np.where(as_far > 0, as_far / count, beyond)
        return np.where(distances > 0, np.maximum(p, _SMALLEST_P), 1.0)


def fit_table_tail(distances: Floats, chained: Bools) -> TableTail:
    """Gross outliers would stretch the tail until it hid them, so they are left out of the fit.

    Those are the rows in no chain that also lie beyond Tukey's far fence, on the log scale.
    """
    lower, upper = np.quantile(distances, [0.25, 0.75])
    fence = upper * (upper / lower) ** 3 if lower > 0 else upper * 8
    sample = np.sort(distances[chained | (distances <= fence)])
    positive = sample[sample > 0]
    if len(positive) > _FIT_SAMPLE:
        positive = positive[np.linspace(0, len(positive) - 1, _FIT_SAMPLE).round().astype(int)]
    return TableTail(sample, sorted(fit_families(positive), key=lambda fit: -fit.r2))
