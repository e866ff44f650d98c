"""The 17 candidate distributions for a k-th-neighbour distance, fitted by maximum likelihood."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tailchain.detection.arrays import Floats
from tailchain.detection.distributions import likelihood, shapes


class _Family(NamedTuple):
    shape: shapes.Shape
    estimate: likelihood.Estimator
    on_log: bool = False


_FAMILIES = {
    "log_normal": _Family(shapes.NORMAL, likelihood.normal, True),
    "log_t": _Family(shapes.STUDENT_T, likelihood.student_t, True),
    "log_laplace": _Family(shapes.LAPLACE, likelihood.laplace, True),
    "log_logistic": _Family(shapes.LOGISTIC, likelihood.logistic, True),
    "log_skew_normal": _Family(shapes.SKEW_NORMAL, likelihood.skew_normal, True),
    "exponential": _Family(shapes.EXPONENTIAL, likelihood.exponential),
    "chi_squared": _Family(shapes.CHI_SQUARED, likelihood.chi_squared),
    "gamma": _Family(shapes.GAMMA, likelihood.gamma),
    "weibull": _Family(shapes.WEIBULL, likelihood.weibull),
    "inverse_gaussian": _Family(shapes.INVERSE_GAUSSIAN, likelihood.inverse_gaussian),
    "rayleigh": _Family(shapes.RAYLEIGH, likelihood.rayleigh),
    "wald": _Family(shapes.WALD, likelihood.wald),
    "pareto": _Family(shapes.PARETO, likelihood.pareto),
    "nakagami": _Family(shapes.NAKAGAMI, likelihood.nakagami),
    "logistic": _Family(shapes.LOGISTIC, likelihood.logistic),
    "power_law": _Family(shapes.POWER_LAW, likelihood.power_law),
    "skew_normal": _Family(shapes.SKEW_NORMAL, likelihood.skew_normal),
}
FAMILIES = tuple(_FAMILIES)

_FEWEST_DISTANCES = 5
_QQ_KNOTS = 96


@dataclass(frozen=True)
class FamilyFit:
    """A fitted family. Its methods work in raw distances, whether or not it was fitted to logs."""

    name: str
    params: tuple[float, ...]
    """The shape, if the family has one, then location and scale, as in `scipy.stats`."""
    r2: float
    """The squared correlation of the QQ plot, on the scale that was fitted."""

    @property
    def on_log(self) -> bool:
        return _FAMILIES[self.name].on_log

    @property
    def named_params(self) -> dict[str, float]:
        names = (*self._shape.parameters, "location", "scale")
        return dict(zip(names, self.params, strict=True))

    @property
    def _shape(self) -> shapes.Shape:
        return _FAMILIES[self.name].shape

    def logsf(self, distances: ArrayLike) -> Floats:
        """The log of the chance of a larger distance. Only `power_law` has a largest distance."""
        with np.errstate(all="ignore"):
            z = self._standardise(distances)
            low, high = self._shape.support
            tail = self._shape.logsf(z, *self.params[:-2])
        return np.where(z <= low, 0.0, np.where(z >= high, -np.inf, tail)).reshape(
            np.shape(distances)
        )

    def isf(self, p: ArrayLike) -> Floats:
        """The distance that is exceeded with chance `p`, for 0 < p < 1."""
        *shape, location, scale = self.params
        with np.errstate(all="ignore"):
            values = location + scale * self._shape.isf(np.ravel(p).astype(float), *shape)
            return np.reshape(np.exp(values) if self.on_log else values, np.shape(p))

    def _standardise(self, distances: ArrayLike) -> Floats:
        values = np.asarray(distances, np.float64).ravel()
        return ((np.log(values) if self.on_log else values) - self.params[-2]) / self.params[-1]


def fit_family(name: str, distances: Floats) -> FamilyFit | None:
    """None if the distances are too few or too alike. Families on the log leave out zeros."""
    family = _FAMILIES[name]
    sample = np.sort(np.asarray(distances, np.float64))
    sample = sample[np.isfinite(sample) & (sample > 0 if family.on_log else True)]
    if len(sample) < _FEWEST_DISTANCES or sample[-1] - sample[0] <= 1e-6 * sample[-1]:
        return None
    if family.on_log:
        sample = np.log(sample)
    centre, extent = sample.mean(), sample[-1] - sample[0]
    spread = extent * ((sample - centre) / extent).std()
    standard = (sample - centre) / spread
    with np.errstate(all="ignore"):
        *shape, location, scale = family.estimate(standard)
        r2 = _qq_r2(family.shape, shape, standard)
    # Measured from the smallest value, so that a support which starts there still holds it.
    location = sample[0] + (location - standard[0]) * spread
    params = tuple(map(float, (*shape, location, scale * spread)))
    return FamilyFit(name, params, r2) if all(map(math.isfinite, (*params, r2))) else None


def fit_families(distances: Floats) -> list[FamilyFit]:
    """Every family that can be fitted, in the order of `FAMILIES`."""
    ordered = np.sort(distances)
    return [fit for name in FAMILIES if (fit := fit_family(name, ordered))]


def plotting_positions(count: int) -> Floats:
    """The typical tail chance of each of `count` sorted values (Filliben's medians)."""
    chances = (np.arange(count, 0, -1) - 0.3175) / (count + 0.365)
    chances[0] = 0.5 ** (1 / count)
    chances[-1] = 1 - chances[0]
    return chances


@lru_cache(maxsize=2)  # for all the families of one sample, with its zeros and without
def _qq_knots(count: int) -> tuple[Floats, Floats, Floats]:
    """Each value's normal score, then the scores and chances of knots, which crowd at the ends."""
    chances = plotting_positions(count)
    scores = -special.ndtri(chances)
    knots = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _QQ_KNOTS)))
    return scores, scores[knots], chances[knots]


def _qq_r2(shape: shapes.Shape, parameters: list[float], standard: Floats) -> float:
    """Quantiles are costly, so those between knots are interpolated."""
    scores, knots, chances = _qq_knots(len(standard))
    quantiles = np.interp(scores, knots, shape.isf(chances, *parameters))
    quantiles /= np.abs(quantiles).max()
    quantiles -= quantiles.mean()
    return float((quantiles @ standard) ** 2 / (quantiles @ quantiles) / len(standard))
