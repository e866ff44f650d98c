"""Maximum-likelihood estimators. Each takes a sorted sample with mean 0 and variance 1.

Each returns `(shape, location, scale)`, or `(location, scale)` where there is no shape.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special
lazy from scipy.optimize import minimize_scalar

from tailchain.detection.arrays import Floats

Params = tuple[float, ...]
Estimator = Callable[[Floats], Params]

# How far below the smallest value a support may start. Some likelihoods grow without bound as the
# gap closes, and others approach the normal's as it widens.
_GAPS = (1e-9, 1e3)
_MAX_SKEW = 1e3
_DF_RANGE = (0.5, 1e3)


def normal(x: Floats) -> Params:
    return 0.0, 1.0


def laplace(x: Floats) -> Params:
    median = float(x[len(x) // 2] + x[(len(x) - 1) // 2]) / 2
    return median, _mean(np.abs(x - median))


def exponential(x: Floats) -> Params:
    return float(x[0]), -float(x[0])


def _mean(values: Floats) -> float:
    return float(np.add.reduce(values)) / len(values)


def _shifted(profile: Callable[[Floats], tuple[float, Params]]) -> Estimator:
    """Search for the location, given the best fit to the values above any one location.

    `profile` returns the mean log-likelihood, less any constant, and `(*shape, scale)`.
    """

    def estimate(x: Floats) -> Params:
        above = x - x[0]
        best = minimize_scalar(
            lambda log_gap: -profile(above + math.exp(log_gap))[0],
            bounds=(math.log(_GAPS[0]), math.log(_GAPS[1])),
            method="bounded",
            options={"xatol": 3e-3},
        )
        gap = math.exp(best.x)
        *shape, scale = profile(above + gap)[1]
        return *shape, float(x[0]) - gap, scale

    return estimate


def _gamma_profile(y: Floats, mean_log: float) -> tuple[float, float, float]:
    mean = _mean(y)
    s = math.log(mean) - mean_log
    a = (3 - s + math.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)
    for _ in range(3):  # Newton's method on 1 / a, in which the equation is nearly linear.
        error = math.log(a) - float(special.digamma(a)) - s
        a = 1 / (1 / a + error / (a - a * a * float(special.zeta(2, a))))
    return a * (math.log(a) - s - 1) - mean_log - math.lgamma(a), a, mean


@_shifted
def gamma(y: Floats) -> tuple[float, Params]:
    likelihood, a, mean = _gamma_profile(y, _mean(np.log(y)))
    return likelihood, (a, mean / a)


def chi_squared(x: Floats) -> Params:
    a, location, scale = gamma(x)
    return 2 * a, location, scale / 2


@_shifted
def nakagami(y: Floats) -> tuple[float, Params]:
    mean_log = _mean(np.log(y))
    likelihood, m, power = _gamma_profile(y * y, 2 * mean_log)
    return likelihood + mean_log, (m, math.sqrt(power))


@_shifted
def weibull(y: Floats) -> tuple[float, Params]:
    logs = np.log(y / y[-1])
    squares, mean_log = logs * logs, _mean(logs)
    c = 1.28 / math.sqrt(_mean(squares) - mean_log**2)
    low, high = 0.0, math.inf
    for _ in range(60):
        powers = np.exp(c * logs)
        total = float(powers.sum())
        first, second = float(powers @ logs) / total, float(powers @ squares) / total
        slope = 1 / c + mean_log - first
        step = slope / (1 / c**2 + second - first**2)
        if abs(step) < 1e-5 * c:
            break
        low, high = (c, high) if slope > 0 else (low, c)
        c = c + step if low < c + step < high else (low + high) / 2
    power = total / len(y)
    return math.log(c / power / y[-1]) + (c - 1) * mean_log, (c, y[-1] * power ** (1 / c))


@_shifted
def inverse_gaussian(y: Floats) -> tuple[float, Params]:
    mean = _mean(y)
    scale = 1 / (_mean(1 / y) - 1 / mean)
    return 0.5 * math.log(scale) - 1.5 * _mean(np.log(y)), (mean / scale, scale)


@_shifted
def wald(y: Floats) -> tuple[float, Params]:
    mean, inverse = _mean(y), _mean(1 / y)
    scale = (1 + math.sqrt(1 + 4 * mean * inverse)) / (2 * inverse)
    misfit = (mean / scale + scale * inverse) / 2
    return 0.5 * math.log(scale) - 1.5 * _mean(np.log(y)) - misfit, (scale,)


@_shifted
def rayleigh(y: Floats) -> tuple[float, Params]:
    variance = _mean(y * y) / 2
    return _mean(np.log(y)) - math.log(variance), (math.sqrt(variance),)


@_shifted
def pareto(y: Floats) -> tuple[float, Params]:
    excess = _mean(np.log(y / y[0]))
    return -math.log(excess * y[0]) - excess, (1 / excess, y[0])


@_shifted
def power_law(y: Floats) -> tuple[float, Params]:
    shortfall = -_mean(np.log(y / y[-1]))
    return shortfall - math.log(shortfall * y[-1]), (1 / shortfall, y[-1])


# A log-density g(z, s) and its derivatives: the means of g, g_s and g_ss; then g_z, g_zz and g_zs.
_Terms = tuple[float, float, float, Any, Any, Any]


def _newton(
    x: Floats, terms: Callable[[Floats, float], _Terms], start: Params, limits: tuple[float, float]
) -> Params:
    """Climb over z = a·x - b and a shape s within `limits`, from `start = (s, location, scale)`."""
    powers = np.stack([x * x, -x, np.ones_like(x)]) / len(x)

    def evaluate(point: Floats) -> tuple[float, Floats, Floats]:
        a, b, s = point
        g, g_s, g_ss, g_z, g_zz, g_zs = terms(a * x - b, s)
        g_a, g_b = -(powers[1:] @ g_z)
        aa, ab, bb = powers @ g_zz
        g_as, g_bs = -(powers[1:] @ g_zs)
        hessian = np.array([[aa - 1 / a**2, ab, g_as], [ab, bb, g_bs], [g_as, g_bs, g_ss]])
        return g + math.log(a), np.array([g_a + 1 / a, g_b, g_s]), hessian

    point = np.array([1 / start[2], start[1] / start[2], start[0]])
    value, gradient, hessian = evaluate(point)
    for _ in range(60):
        pinned = point[2] == limits[int(gradient[2] > 0)]
        free = 2 if pinned else 3
        curvatures, axes = np.linalg.eigh(hessian[:free, :free])
        step = np.zeros(3)
        step[:free] = axes @ (gradient[:free] @ axes / np.maximum(np.abs(curvatures), 1e-12))
        if step @ gradient < 1e-8:
            break
        step /= max(1.0, abs(step[2]) / 2, -2 * step[0] / point[0])
        for _ in range(20):
            trial = point + step
            trial[2] = min(max(trial[2], limits[0]), limits[1])
            outcome = evaluate(trial)
            if outcome[0] > value:
                break
            step /= 2
        else:
            break
        point, (value, gradient, hessian) = trial, outcome
    return point[2], point[1] / point[0], 1 / point[0]


def logistic(x: Floats) -> Params:
    def terms(z: Floats, _: float) -> _Terms:
        slope, size = np.tanh(z / 2), np.abs(z)
        g = -_mean(size + 2 * np.log1p(np.exp(-size)))
        return g, 0.0, 0.0, -slope, (slope * slope - 1) / 2, np.zeros_like(z)

    return _newton(x, terms, (0.0, *laplace(x)), (0.0, 0.0))[1:]


def student_t(x: Floats) -> Params:
    def terms(z: Floats, log_df: float) -> _Terms:
        df = math.exp(log_df)
        inverse = 1 / (df + z * z)
        share = z * z * inverse
        mean_share, spread = _mean(share), _mean(np.log1p(z * z / df))
        halves = np.array([df + 1, df]) / 2
        digamma, trigamma = -np.diff([special.digamma(halves), special.zeta(2, halves)])[:, 0]
        g = -float(special.betaln(0.5, df / 2)) - log_df / 2 - (df + 1) / 2 * spread
        g_s = (df * (digamma - spread) - 1 + (df + 1) * mean_share) / 2
        bend = df * (digamma - spread + 2 * mean_share) + df * df * trigamma / 2
        g_ss = (bend - (df + 1) * _mean(share * (1 - share))) / 2
        g_z = -(df + 1) * z * inverse
        g_zz = (df + 1) * inverse * (2 * share - 1)
        return g, g_s, g_ss, g_z, g_zz, -df * inverse * (z + g_z)

    limits = math.log(_DF_RANGE[0]), math.log(_DF_RANGE[1])
    log_df, location, scale = _newton(x, terms, (2.0, *laplace(x)), limits)
    return math.exp(log_df), location, scale


def skew_normal(x: Floats) -> Params:
    def terms(z: Floats, s: float) -> _Terms:
        skew, rate = math.sinh(s), math.cosh(s)
        u = skew * z
        log_cdf = special.log_ndtr(u)
        first = np.exp(-u * u / 2 - log_cdf) / math.sqrt(2 * math.pi)
        second = -first * (u + first)
        pull = _mean(z * first)
        g_ss = skew * pull + rate**2 * _mean(z * z * second)
        g_z, g_zz, g_zs = skew * first - z, skew**2 * second - 1, rate * (first + u * second)
        return _mean(log_cdf - z * z / 2), rate * pull, g_ss, g_z, g_zz, g_zs

    # Start from the moments. A skew of zero is always a stationary point, so keep away from it.
    skewness = _mean(x * x * x)
    offset = math.copysign((min(max(abs(skewness), 0.01), 0.95) / 0.4292) ** (1 / 3), skewness)
    scale = math.hypot(1, offset)
    start = math.atanh(offset / scale * math.sqrt(math.pi / 2)), -offset, scale
    limit = math.asinh(_MAX_SKEW)
    s, location, scale = _newton(x, terms, start, (-limit, limit))
    return math.sinh(s), location, scale
