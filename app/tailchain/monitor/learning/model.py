"""A fitted model of one asset. It is immutable, and stored as plain arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields
from functools import _lru_cache_wrapper, cached_property, lru_cache

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.columns import quantiles
from tailchain.detection.distributions.tail import Tail
from tailchain.detection.residuals.mixture import Mixture
from tailchain.detection.tuning import INSTANT, Tuning
from tailchain.detection.views.detector import Detector, Sample
from tailchain.detection.views.explain import explain
from tailchain.detection.views.training import train
from tailchain.monitor.learning.codes import IMPOSSIBLE
from tailchain.monitor.learning.kinds import interpret
from tailchain.monitor.learning.limits import Limits
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import priorities
from tailchain.monitor.stream.tracking import columns_of

# Readings that come this many times faster than the reference did smooth quite differently.
RATE_CHANGE = 4
_AS_SURE = 2.0  # times the spread
_RARE = 0.025
_PARTIAL_ROWS = 768
_PARTIAL_DETECTORS = 4

_may_train = ContextVar("may_train", default=True)


class Untrained(Exception):
    """A detector is wanted that would have to be trained first."""


@contextmanager
def without_training() -> Iterator[None]:
    """For a caller that must not be held up. It gets `Untrained`, and tries again elsewhere."""
    token = _may_train.set(False)
    try:
        yield
    finally:
        _may_train.reset(token)


@dataclass(frozen=True)
class Model:
    summary: ModelSummary
    detector: Detector
    mixture: Mixture
    before: Mixture | None  # the same, of what came before a standing change
    limits: Limits
    tail: Tail
    tuning: Tuning
    context: Bools  # this and the next four have an entry for each of `summary.sensors`
    stuck_after: Floats  # repeats
    lowest: Floats
    highest: Floats
    steps: Floats  # rounding to this or coarser would disturb it
    period: float  # seconds between the readings that the smoothed view was fitted to

    def __getstate__(self) -> dict[str, object]:
        """Another process gets it without its caches."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def prepare(self) -> Model:
        """Build the search indexes now, rather than with the first reading."""
        for view in self.detector.views:
            _ = view.index
        return self

    def detector_for(self, present: Bools) -> Detector:
        """A detector fitted and calibrated for these sensors alone."""
        return self.detector if present.all() else self._partial(present.tobytes())

    @property
    def held_detectors(self) -> int:
        return 1 + self._partial.cache_info().currsize

    @cached_property
    def codes(self) -> Floats:
        """What each sensor was found to read when it has no data, or NaN."""
        found = {each.sensor: each.code for each in self.summary.kinds}
        codes = np.array([found.get(name) for name in self.summary.sensors], np.float64)
        return np.where(np.isnan(codes) & (self.lowest > 0), IMPOSSIBLE, codes)

    @cached_property
    def usual_range(self) -> Floats:
        """Each sensor's low and high end, without its rarest values."""
        rows = self.detector.views[INSTANT].rows
        ends: Floats = quantiles(rows, [_RARE, 1 - _RARE]) + self.detector.centre
        return ends + self.detector.floor * [[-1], [1]]

    @cached_property
    def has_context(self) -> bool:
        return bool(self.context.any())

    @cached_property
    def _partial(self) -> _lru_cache_wrapper[Detector]:
        detector, seconds, tuning = self.detector, self.summary.window_seconds, self.tuning
        steps = detector.floor * np.sqrt(12)

        @lru_cache(maxsize=_PARTIAL_DETECTORS)
        def fitted(mask: bytes) -> Detector:
            if not _may_train.get():
                raise Untrained
            # A reading is waiting, so this takes fewer rows: a few milliseconds.
            present, whole = np.frombuffer(mask, np.bool_), detector.sample()
            share = _PARTIAL_ROWS / whole.regular.sum()
            rows = whole[~whole.regular | (priorities(np.arange(len(whole))) < share)]
            sample = Sample(rows.tables[:, :, present], rows.regular)
            return train(sample, detector.k, detector.metric, seconds, tuning, steps[present])

        return fitted

    def residuals(self, values: Floats) -> Floats:
        """Going back to what came before a standing change leaves none, where that is known."""
        now = self.mixture.predict(values)
        if self.before is None:
            return now.residuals(values)
        before = self.before.predict(values)
        other = np.where(before.spreads < _AS_SURE * now.spreads, before.expected, now.expected)
        nearest = values.clip(np.minimum(now.expected, other), np.maximum(now.expected, other))
        residuals: Floats = (values - nearest) / now.spreads
        return residuals

    def expected(self, sensors: tuple[str, ...], values: Floats) -> Floats:
        """What each value should be, given the others that are not at fault. NaN if unknown."""
        names = (*sensors, *(name for name in self.summary.sensors if name not in sensors))
        raw = np.pad(values, ((0, 0), (0, len(names) - len(sensors))), constant_values=np.nan)
        tables, columns = raw[None].copy(), columns_of(self.summary.sensors, names)
        kinds = tuple(each for each in self.summary.kinds if each.sensor in names)
        interpret(kinds, names, tables, np.full_like(raw, np.nan), 0)
        own = tables[INSTANT][:, columns]
        filled = np.where(np.isnan(own), self.mixture.predict(own).expected, own)
        centred = np.ascontiguousarray(filled - self.detector.centre)
        scores = self.detector.score(centred[None])
        rows = np.flatnonzero(scores.distances[:, INSTANT] > 1)
        near = scores.neighbours[INSTANT][rows]
        doubted = np.zeros((len(own), len(columns) + 1), np.bool_)
        blamed = explain(self.detector, INSTANT, centred[rows], near, ~self.context).sensors
        doubted[rows[:, None], blamed] = True
        expected = np.full_like(raw, np.nan)
        expected[:, columns] = self.mixture.predict(own, doubted[:, :-1]).expected
        for each in kinds:  # back in the sender's own terms, which a counter's rate is not
            column = names.index(each.sensor)
            expected[:, column] += raw[:, column] - tables[INSTANT, :, column]
        return expected[:, : len(sensors)]
