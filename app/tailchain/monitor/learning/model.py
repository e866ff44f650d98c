"""A fitted model of one asset. It is immutable, and stored as plain arrays."""

from dataclasses import dataclass
from functools import _lru_cache_wrapper, cached_property, lru_cache

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.views.detector import Detector, Sample
from tailchain.detection.views.explain import expected_of_all
from tailchain.detection.views.training import train
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import priorities
from tailchain.monitor.stream.tracking import columns_of

# Readings that come this many times faster than the reference did smooth quite differently.
RATE_CHANGE = 4
_PARTIAL_ROWS = 768
_PARTIAL_DETECTORS = 4


@dataclass(frozen=True)
class Model:
    summary: ModelSummary
    detector: Detector
    context: Bools  # this and the next three have an entry for each of `summary.sensors`
    stuck_after: Floats  # repeats
    lowest: Floats
    highest: Floats
    alarm_chance: float  # for one reading, from the user's budget
    period: float  # seconds between the readings that the smoothed view was fitted to

    def prepare(self) -> "Model":
        """Build the search indexes now, rather than with the first reading."""
        _ = self.detector.indexes
        if self.context.any():
            _ = self.detector_for(self.context).indexes
        return self

    def detector_for(self, present: Bools) -> Detector:
        """A detector fitted and calibrated for these sensors alone."""
        return self.detector if present.all() else self._partial(present.tobytes())

    @property
    def held_detectors(self) -> int:
        return 1 + self._partial.cache_info().currsize

    @cached_property
    def has_context(self) -> bool:
        return bool(self.context.any())

    @cached_property
    def _partial(self) -> "_lru_cache_wrapper[Detector]":
        detector, seconds = self.detector, self.summary.window_seconds

        @lru_cache(maxsize=_PARTIAL_DETECTORS)
        def fitted(mask: bytes) -> Detector:
            # A reading is waiting, so this takes fewer rows and no families: a few milliseconds.
            present, whole = np.frombuffer(mask, np.bool_), detector.sample()
            share = _PARTIAL_ROWS / whole.regular.sum()
            rows = whole[~whole.regular | (priorities(np.arange(len(whole))) < share)]
            sample = Sample(rows.values[:, present], rows.smoothed[:, present], rows.regular)
            return train(sample, detector.k, detector.metric, seconds, families=())

        return fitted

    def expected(self, sensors: tuple[str, ...], values: Floats) -> Floats:
        """What healthy readings say each value should be, given the others. NaN if unknown."""
        columns = columns_of(self.summary.sensors, sensors)
        padded = np.hstack([values, np.full((len(values), 1), np.nan)])
        centred = np.ascontiguousarray(padded[:, columns] - self.detector.centre)
        expected = np.full_like(padded, np.nan)
        expected[:, columns] = expected_of_all(self.detector, centred, ~self.context)
        return expected[:, :-1]
