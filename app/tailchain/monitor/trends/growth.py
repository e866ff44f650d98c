"""Whether a daily series is really growing, and when it will get somewhere.

Many shapes are fitted to it: some that go on rising, evenly or ever faster, and some that stepped
or have levelled off. Each is believed as far as it fits.
"""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailchain.detection.arrays import Floats

FEWEST_DAYS = 10
_ONSETS = 32
_BENDS = np.array([1e-6, 1, 2, 3, 4, 6])  # how many times the pace has grown by e since the onset
_BEND_PRIORS = np.array([5, 1, 1, 1, 1, 1]) / 10  # an even pace is as likely as all the others
_LEVELLED_AT = np.array([0.25, 0.5, 0.75])  # of the time since the onset
_SURE = 0.9
_DRAWS = 256
_SURPRISE = 0.15  # of the log of the time left: wear keeps to no formula


@dataclass(frozen=True)
class Growth:
    """Equally likely futures, each `level + pace * expm1(rate * days) / rate`."""

    levels: Floats
    paces: Floats
    rates: Floats
    age: float  # days since it began

    def days_until(self, target: float) -> Floats:
        """Infinite in a future that never gets there."""
        gaps = (target - self.levels).clip(0)
        with np.errstate(divide="ignore", invalid="ignore"):
            days = np.log1p(gaps * self.rates / self.paces) / self.rates
        return np.where(self.paces > 0, days * np.exp(_SURPRISE * _normals()[2]), np.inf)


def noise_of(series: Floats) -> float:
    """From one day to the next, whatever the series does slowly."""
    return float(np.median(np.abs(np.diff(series)))) / 0.954 if len(series) > 1 else 0.0


def without_spikes(series: Floats) -> Floats:
    medians = np.median(sliding_window_view(np.pad(series, 2, "reflect"), 5), axis=1)
    room = 3 * noise_of(series)
    return series.clip(medians - room, medians + room)


def find_growth(days: Floats, series: Floats) -> Growth | None:
    """`days` rise to zero. None unless the series has been rising, and still is."""
    if len(days) < FEWEST_DAYS or not np.ptp(series):
        return None
    ages = np.geomspace(-days[-FEWEST_DAYS], -days[0], _ONSETS)[:, None, None]
    part = (1 + days / ages).clip(0)  # of the way from the onset to now
    rising = (np.expm1(part * _BENDS[:, None]) / np.expm1(_BENDS[:, None])).reshape(-1, len(days))
    levelled = (part / _LEVELLED_AT[:, None]).clip(max=1).reshape(-1, len(days))
    families = [rising, levelled, (days >= days[1:, None]).astype(float)]
    shapes = np.vstack(families)
    centred, change = shapes - shapes.mean(axis=1, keepdims=True), series - series.mean()
    squares = (centred**2).sum(axis=1)
    sizes = centred @ change / squares
    misfits = np.maximum(change @ change - sizes**2 * squares, 1e-9 * change @ change)

    # Days that err alike count as fewer.
    left = change - sizes[misfits.argmin()] * centred[misfits.argmin()]
    alike = np.clip(left[1:] @ left[:-1] / misfits.min(), 0, 0.95)
    count = max(len(days) * (1 - alike) / (1 + alike), 4)
    priors = np.concatenate([np.full(len(each), 1 / len(each)) for each in families])
    priors[: len(rising)] = np.tile(_BEND_PRIORS, _ONSETS) / _ONSETS
    beliefs = priors * (misfits / misfits.min()) ** (-count / 2)
    errors = np.sqrt(misfits / (count - 2))
    clear = sizes > 4 * errors / np.sqrt(squares)
    own = (beliefs * clear)[: len(rising)]
    if own.sum() < _SURE * beliefs.sum():
        return None

    drawn = np.searchsorted(own.cumsum() / own.sum(), (np.arange(_DRAWS) + 0.5) / _DRAWS)
    age, bend = ages.ravel()[drawn // len(_BENDS)], _BENDS[drawn % len(_BENDS)]
    size = sizes[drawn] + _normals()[0] * errors[drawn] / np.sqrt(squares[drawn])
    mean = series.mean() + _normals()[1] * errors[drawn] / np.sqrt(len(days))
    paces = size * bend / age / -np.expm1(-bend)
    return Growth(mean + size * centred[drawn, -1], paces, bend / age, float(np.median(age)))


@cache
def _normals() -> Floats:
    """Three fixed shuffles of an even sample, so that one series always gives one answer."""
    even = [NormalDist().inv_cdf((at + 0.5) / _DRAWS) for at in range(_DRAWS)]
    return np.random.default_rng(0).permuted([even] * 3, axis=1)
