"""Standard distributions (location 0, scale 1), parametrised as in `scipy.stats`.

`scipy.stats` is slow to import and to call, and several of its log tails underflow to -inf.
Callers keep `z` inside the support and silence floating-point warnings.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from tailchain.detection.arrays import Floats

Curve = Callable[..., Any]
LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_NODES, _WEIGHTS = np.polynomial.laguerre.laggauss(16)


@dataclass(frozen=True)
class Shape:
    """Each curve takes an array, then the shape parameter if there is one."""

    logsf: Curve
    isf: Curve
    parameters: tuple[str, ...] = ()
    support: tuple[float, float] = (-math.inf, math.inf)


def _log_tail(sf: Curve, logpdf: Curve) -> Curve:
    """log(sf), integrating the density in logs where `sf` would cancel or underflow."""

    def logsf(z: Floats, *shape: float) -> Floats:
        direct = sf(z, *shape)
        result: Floats = np.log(np.minimum(direct, 1.0))
        far = direct < 1e-10
        if far.any():
            start = z[far][:, None]
            height = logpdf(start, *shape)
            decay = (height - logpdf(start * (1 + 1e-6), *shape)) / (start * 1e-6)
            drop = np.clip(logpdf(start + _NODES / decay, *shape) - height, -2 * _NODES, 0.0)
            area = (np.exp(drop + _NODES) * _WEIGHTS).sum(axis=1, keepdims=True) / decay
            result[far] = np.where(np.isfinite(height), height + np.log(area), -np.inf)[:, 0]
        return result

    return logsf


def _invert(p: Floats, logsf: Curve, logpdf: Curve, start: Floats, stride: float) -> Floats:
    """Newton's method on a concave log tail, with steps of at most `stride`."""
    z, target = start, np.log(p)
    for _ in range(100):
        tail = logsf(z)
        step = np.clip((tail - target) * np.exp(tail - logpdf(z)), -stride, stride)
        step[np.isnan(step)] = 0.0
        z = z + step
        if np.all(np.abs(step) < 1e-6 * stride):
            break
    return z


def _t_logpdf(z: Floats, df: float) -> Any:
    height = -special.betaln(0.5, df / 2) - 0.5 * math.log(df)
    return height - (df + 1) / 2 * np.log1p(z * z / df)


def _skew_logpdf(z: Floats, skew: float) -> Any:
    return math.log(2) - LOG_ROOT_2PI - z * z / 2 + special.log_ndtr(skew * z)


_skew_logsf = _log_tail(
    lambda z, skew: special.ndtr(-z) + 2 * special.owens_t(z, skew), _skew_logpdf
)


def _skew_isf(p: Floats, skew: float) -> Floats:
    # The half-normal, which is the limit of large skew, bounds the answer.
    start = -special.ndtri(p / 2) if skew > 0 else -special.ndtri(np.minimum((1 + p) / 2, 1))
    return _invert(p, lambda z: _skew_logsf(z, skew), lambda z: _skew_logpdf(z, skew), start, 4.0)


def _gamma_logpdf(z: Floats, a: float) -> Any:
    return special.xlogy(a - 1, z) - z - special.gammaln(a)


_gamma_logsf = _log_tail(lambda z, a: special.gammaincc(a, z), _gamma_logpdf)


def _inverse_gaussian_logpdf(z: Floats, mean: float) -> Any:
    return -LOG_ROOT_2PI - 1.5 * np.log(z) - (z / mean - 1) ** 2 / (2 * z)


def _inverse_gaussian_sf(z: Floats, mean: float) -> Any:
    root = np.sqrt(z)
    mirror = np.exp(2 / mean + special.log_ndtr(-(z / mean + 1) / root))
    return special.ndtr((1 - z / mean) / root) - mirror


_inverse_gaussian_logsf = _log_tail(_inverse_gaussian_sf, _inverse_gaussian_logpdf)


def _inverse_gaussian_isf(p: Floats, mean: float) -> Floats:
    # The tail is concave in log z. Its first term alone inverts exactly, and gives the start.
    logs = _invert(
        p,
        lambda y: _inverse_gaussian_logsf(np.exp(y), mean),
        lambda y: _inverse_gaussian_logpdf(np.exp(y), mean) + y,
        math.log(mean) - 2 * np.arcsinh(special.ndtri(p) * math.sqrt(mean) / 2),
        2.0,
    )
    return np.exp(logs)


_POSITIVE = (0.0, math.inf)

NORMAL = Shape(lambda z: special.log_ndtr(-z), lambda p: -special.ndtri(p))
STUDENT_T = Shape(
    _log_tail(lambda z, df: special.stdtr(df, -z), _t_logpdf),
    lambda p, df: -special.stdtrit(df, p),
    ("df",),
)
LAPLACE = Shape(
    lambda z: np.where(z > 0, -z - math.log(2), np.log1p(-np.exp(z) / 2)),
    lambda p: np.where(p < 0.5, -np.log(2 * p), np.log(2 - 2 * p)),
)
LOGISTIC = Shape(lambda z: special.log_expit(-z), lambda p: -special.logit(p))
SKEW_NORMAL = Shape(_skew_logsf, _skew_isf, ("skew",))
EXPONENTIAL = Shape(np.negative, lambda p: -np.log(p), (), _POSITIVE)
GAMMA = Shape(_gamma_logsf, lambda p, a: special.gammainccinv(a, p), ("shape",), _POSITIVE)
CHI_SQUARED = Shape(
    lambda z, df: _gamma_logsf(z / 2, df / 2),
    lambda p, df: 2 * special.gammainccinv(df / 2, p),
    ("df",),
    _POSITIVE,
)
NAKAGAMI = Shape(
    lambda z, m: _gamma_logsf(m * z * z, m),
    lambda p, m: np.sqrt(special.gammainccinv(m, p) / m),
    ("shape",),
    _POSITIVE,
)
WEIBULL = Shape(lambda z, c: -(z**c), lambda p, c: (-np.log(p)) ** (1 / c), ("shape",), _POSITIVE)
RAYLEIGH = Shape(lambda z: -z * z / 2, lambda p: np.sqrt(-2 * np.log(p)), (), _POSITIVE)
INVERSE_GAUSSIAN = Shape(_inverse_gaussian_logsf, _inverse_gaussian_isf, ("shape",), _POSITIVE)
WALD = Shape(
    lambda z: _inverse_gaussian_logsf(z, 1.0),
    lambda p: _inverse_gaussian_isf(p, 1.0),
    (),
    _POSITIVE,
)
PARETO = Shape(lambda z, b: -b * np.log(z), lambda p, b: p ** (-1 / b), ("shape",), (1.0, math.inf))
POWER_LAW = Shape(
    lambda z, a: np.log1p(-(z**a)), lambda p, a: (1 - p) ** (1 / a), ("shape",), (0.0, 1.0)
)
