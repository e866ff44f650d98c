"""What each sensor should read, by some rows that are taken as right."""

from dataclasses import dataclass, replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.columns import group_sums
from tailchain.detection.residuals.mixture import Mixture, Prediction, fit_mixture
from tailchain.detection.tuning import TUNING
from tailchain.detection.views.curation import fill_holes, without_wild_rows
from tailchain.detection.views.detector import Sample
from tailchain.detection.views.scatter import noise_floor, resolutions
from tailchain.detection.views.training import centre_of
from tailchain.monitor.trends.curves import Curves

_FEWEST_ROWS = 24
_WILD = 9.5  # times a sensor's central range
_MOST_ASIDE = 4


@dataclass(frozen=True)
class Expectation:
    known: Bools  # the sensors that those rows have
    context: Bools  # among the known
    predictor: Curves | Mixture

    @staticmethod
    def of(values: Floats, context: Bools, *, linear: bool = False) -> Expectation | None:
        """Only a `linear` one holds for means of rows like these, as well as for single ones."""
        present = ~np.isnan(values)
        known = present.sum(axis=0) >= max(len(values) / 4, _FEWEST_ROWS)
        if not (known & ~context).any():
            return None
        values = values[:, known]
        values = fill_holes(Sample(values[None], np.ones(len(values), np.bool_))).values
        values = without_wild_rows(values, _WILD)
        floor, given = noise_floor(centre_of(values), resolutions(values)), context[known]
        if given.any():
            curves = Curves.fit(values[:, given], values, floor, linear=linear)
            return Expectation(known, given, curves)
        tuning = replace(TUNING, parts=1 if linear else TUNING.parts, widening=1.0, ridge=2e-4)
        return Expectation(known, given, fit_mixture(values, floor, tuning))

    def predict(self, values: Floats, batches: Ints) -> Prediction:
        """NaN where it cannot tell. `batches` numbers the rows that are judged together, from 0.

        With context, that alone is used: sensors that wear together would vouch for one another.
        """
        own = values[:, self.known]
        if isinstance(self.predictor, Curves):
            found = self.predictor.predict(own[:, self.context])
            found.expected[:, self.context] = np.nan
        else:
            found = _from_the_unmoved(self.predictor, own, batches)
        expected, spreads = np.full((2, *values.shape), np.nan)
        expected[:, self.known], spreads[:, self.known] = found
        return Prediction(expected, spreads)


def _from_the_unmoved(mixture: Mixture, values: Floats, batches: Ints) -> Prediction:
    """A sensor that has moved is set aside, or those it predicts would seem to move too."""
    found, sensors = mixture.predict(values), values.shape[1]
    aside = np.zeros((batches.max() + 1, sensors), np.bool_)
    for _ in range(min(max(sensors // 3, 2), sensors - 2, _MOST_ASIDE)):
        sizes = np.nan_to_num(np.abs(means_by(batches, found.residuals(values)))) * ~aside
        moved = sizes.max(axis=1) > 1
        if not moved.any():
            break
        aside[moved, sizes[moved].argmax(axis=1)] = True
        rows = moved[batches]
        again = mixture.predict(values[rows], aside[batches[rows]])
        found.expected[rows], found.spreads[rows] = again
    return found


def sums_by(batches: Ints, values: Floats) -> Floats:
    """Of each batch's rows, counting NaN as nothing."""
    return group_sums(batches, np.nan_to_num(values), batches.max(initial=-1) + 1)


def means_by(batches: Ints, values: Floats, weights: Floats | float = 1.0) -> Floats:
    counted = np.where(np.isnan(values), 0.0, weights)
    totals = sums_by(batches, counted)
    return sums_by(batches, counted * values) / np.where(totals > 0, totals, np.nan)
