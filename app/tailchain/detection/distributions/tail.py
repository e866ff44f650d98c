"""From a distance to the chance that a healthy reading lies at least that far out."""

from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Floats, kernel
from tailchain.detection.distributions.families import FamilyFit

EMPIRICAL = "empirical"
_CHANCES = np.concatenate([np.linspace(0.999, 0.1, 48, endpoint=False), np.logspace(-1, -3, 21)])
_CHECKED = np.array([0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005])
_LEAST_R2 = 0.98
_MOST_ERROR = 2.0  # standard errors between promised and observed exceedances
_FEWEST_BEYOND = 4  # held-out distances; the fit is not believed further out than they reach
# Past the threshold, p falls as this power of the distance: never to zero, even at 1e35.
_FAR_POWER = 6.0


@dataclass(frozen=True)
class Tail:
    """Its last entry is the alarm threshold, so an alarm is a p-value under the budget's chance."""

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


def choose_tail(held_out: Floats, fits: list[FamilyFit], threshold: float, chance: float) -> Tail:
    """As far as the held-out distances reach, the family that best predicts them, if any does.

    From there it runs to the `threshold`, which healthy readings pass with this `chance`.
    """
    ordered = np.sort(held_out)
    count = len(ordered)
    if best := _best_family(ordered, fits):
        distances, chances = best.isf(_CHANCES), _CHANCES
    else:
        distances = np.unique(ordered[((1 - _CHANCES) * count).astype(int)])
        # "At least this far" counts ties, so a coarse sensor's usual steps are never called rare.
        chances = 1 - np.searchsorted(ordered, distances * (1 - 1e-4)) / count
    believed = chances >= max(_FEWEST_BEYOND / count, 2 * chance)
    believed &= (distances > 0) & (distances < threshold)
    distances, first = np.unique([0.0, *distances[believed], threshold], return_index=True)
    log_chances = np.minimum.accumulate(np.log([1.0, *chances[believed], chance])[first])
    return Tail(best.name if best else EMPIRICAL, best.r2 if best else None, distances, log_chances)


def _best_family(ordered: Floats, fits: list[FamilyFit]) -> FamilyFit | None:
    count, best, least = len(ordered), None, np.inf
    for fit in fits:
        if fit.r2 >= _LEAST_R2:
            beyond = count - np.searchsorted(ordered, fit.isf(_CHECKED))
            errors = np.abs(beyond - count * _CHECKED) / np.sqrt(count * _CHECKED * (1 - _CHECKED))
            if errors.max() <= _MOST_ERROR and (errors**2).sum() < least:
                best, least = fit, (errors**2).sum()
    return best
