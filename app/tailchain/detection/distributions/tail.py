"""From a distance to the chance that a healthy reading lies at least that far out."""

from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Floats, kernel
from tailchain.detection.distributions.families import FamilyFit

EMPIRICAL = "empirical"
_CHANCES = np.concatenate([np.linspace(0.999, 0.1, 48, endpoint=False), np.logspace(-1, -12, 78)])
_CHECKED = np.array([0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005])
_LEAST_R2 = 0.98
_MOST_ERROR = 2.0  # standard errors between promised and observed exceedances
_TAIL_SHARE = 0.05
# Past the table, p falls as this power of the distance: never to zero, even at 1e35.
_FAR_POWER = 6.0


@dataclass(frozen=True)
class Tail:
    family: str
    r2: float | None
    distances: Floats  # rising, from zero
    log_chances: Floats  # falling, from zero

    def distances_at(self, p_values: Floats) -> Floats:
        """The inverse of `p_value`."""
        depths = -np.log(p_values)
        beyond = np.maximum(depths + self.log_chances[-1], 0)
        distances: Floats = np.interp(depths, -self.log_chances, self.distances)
        distances *= np.exp(beyond / _FAR_POWER)
        return distances


@kernel
def p_value(distances: Floats, log_chances: Floats, distance: float) -> float:
    low, high = 0, len(distances) - 1
    if distance >= distances[high]:
        return float(np.exp(log_chances[high] - _FAR_POWER * np.log(distance / distances[high])))
    while high > low + 1:
        middle = (low + high) // 2
        low, high = (middle, high) if distances[middle] <= distance else (low, middle)
    part = (distance - distances[low]) / (distances[high] - distances[low])
    return float(np.exp(log_chances[low] + part * (log_chances[high] - log_chances[low])))


def choose_tail(held_out: Floats, fits: list[FamilyFit]) -> Tail:
    """The family that best predicts how many held-out distances exceed each level, if any does.

    `held_out` is scaled so that a distance of 1 is unusual.
    """
    ordered = np.sort(held_out)
    count = len(ordered)
    best, least = None, np.inf
    for fit in fits:
        if fit.r2 < _LEAST_R2 or not np.isfinite(fit.logsf(ordered[-1:] * 10)).all():
            continue
        beyond = count - np.searchsorted(ordered, fit.isf(_CHECKED))
        errors = np.abs(beyond - count * _CHECKED) / np.sqrt(count * _CHECKED * (1 - _CHECKED))
        if errors.max() <= _MOST_ERROR and (errors**2).sum() < least:
            best, least = fit, (errors**2).sum()
    if best is not None:
        return _table(best.name, best.r2, best.isf(_CHANCES), _CHANCES)
    return _empirical(ordered)


def _empirical(ordered: Floats) -> Tail:
    """The sample's own quantiles, then a generalised Pareto tail."""
    count = len(ordered)
    share = max(_TAIL_SHARE, min(20 / count, 0.5))
    body = np.unique(ordered[((1 - _CHANCES[share <= _CHANCES]) * count).astype(int)])
    # "At least this far" counts ties, so a coarse sensor's usual steps are never called rare.
    body_chances = 1 - np.searchsorted(ordered, body * (1 - 1e-4)) / count
    start = body[-1] * (1 + 1e-3) + 1e-3
    excess = ordered[ordered > start] - start
    beyond = (len(excess) + 1) / (count + 1)
    shape, scale = 0.0, 0.1
    if len(excess) >= 5:
        # Probability-weighted moments. A negative shape would end the tail, so it is not allowed.
        weighted = (excess * (1 - (np.arange(len(excess)) + 0.65) / len(excess))).mean()
        shape = float(np.clip(2 - excess.mean() / (excess.mean() - 2 * weighted), 0, 0.5))
        scale = float(excess.mean() * (1 - shape))
    chances = np.append(beyond, _CHANCES[beyond > _CHANCES])
    depth = np.log(beyond / chances)
    far = start + scale * (np.expm1(shape * depth) / shape if shape else depth)
    return _table(EMPIRICAL, None, np.append(body, far), np.append(body_chances, chances))


def _table(family: str, r2: float | None, distances: Floats, chances: Floats) -> Tail:
    usable = np.isfinite(distances) & (distances > 0)
    distances, first = np.unique(np.append(0.0, distances[usable]), return_index=True)
    log_chances = np.minimum.accumulate(np.log(np.append(1.0, chances[usable]))[first])
    return Tail(family, r2, distances, log_chances)
