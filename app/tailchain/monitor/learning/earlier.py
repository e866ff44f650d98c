"""What some earlier rows of the window would say of later ones."""

from dataclasses import dataclass, replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.columns import medians
from tailchain.detection.residuals.mixture import Mixture, fit_mixture
from tailchain.detection.tuning import Tuning
from tailchain.detection.views.curation import fill_holes, without_wild_rows
from tailchain.detection.views.training import fewest_rows
from tailchain.detection.views.view import BLOCKS
from tailchain.monitor.learning.comparison import Comparison, compare
from tailchain.monitor.learning.reference import Columns

_WILD = 30.0  # times a sensor's central range; such a row shapes no mixture


@dataclass(frozen=True)
class Earlier:
    """A mixture of some rows, over the sensors that those rows have."""

    columns: Columns
    mixture: Mixture

    @staticmethod
    def of(columns: Columns, rows: Bools, floor: Floats, tuning: Tuning) -> Earlier | None:
        known = columns.present(rows).sum(axis=0) >= max(rows.sum() / 2, fewest_rows(1))
        columns = columns.only(known)
        if columns.context.all():
            return None
        values = without_wild_rows(fill_holes(columns.sample(rows)).values, _WILD)
        return Earlier(columns, fit_mixture(values, floor[known], tuning))

    def compare(self, rows: Bools, together: Bools | None = None) -> Comparison:
        """They may know one season only, so they say little once the other sensors have moved."""
        return compare(replace(self.mixture, widening=1.0), self.columns.values(rows), together)

    def tolerance(self, rows: Bools, tuning: Tuning) -> Floats:
        """In spreads. A sensor that wandered in these rows, as the weather does, may go on so."""
        blocks = np.array_split(self.compare(rows).residuals, BLOCKS)
        wander: Floats = np.var([medians(each) for each in blocks], axis=0)
        return tuning.drift_spreads + tuning.drift_wander * wander
