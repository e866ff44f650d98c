"""How one set of rows differs from those that a detector was fitted to."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.detection.views.detector import INSTANT, SMOOTHED, Detector, Sample
from tailchain.detection.views.explain import explain
from tailchain.monitor.learning.reference import Columns
from tailchain.monitor.results import MAX_CONTRIBUTORS, Contributor

_WELL_AWAY = 1 / 3000  # the chance that a healthy reading lies so far out
_LEAST_SHARE = 0.05


class Comparison(NamedTuple):
    level: float  # of the typical row: 1 is well away
    sensors: tuple[Contributor, ...]  # with their typical values


def compare(detector: Detector, sample: Sample, columns: Columns) -> Comparison:
    values, smoothed = (
        np.ascontiguousarray(part - detector.centre) for part in (sample.values, sample.smoothed)
    )
    scores = detector.score(values, smoothed)
    limit, slow_limit = detector.limits(_WELL_AWAY)
    levels = np.fmax(scores.table[:, INSTANT] / limit, scores.table[:, SMOOTHED] / slow_limit)
    found = explain(detector, values, smoothed, scores, np.arange(len(sample)), ~columns.context)
    rows, picks = np.nonzero(found.sensors >= 0)
    blamed = found.sensors[rows, picks]
    shares = np.bincount(blamed, found.shares()[rows, picks]) / len(sample)
    seen, expected = sample.values[rows, blamed], found.expected[rows, picks]

    def contributor(sensor: int) -> Contributor:
        def typical(table: Floats) -> float:
            return float(np.median(table[blamed == sensor]))

        share = round(float(shares[sensor]), 4)
        return Contributor(columns.names[sensor], share, typical(seen), typical(expected))

    largest = np.argsort(-shares, kind="stable")[:MAX_CONTRIBUTORS]
    sensors = tuple(contributor(at) for at in largest if shares[at] >= _LEAST_SHARE)
    return Comparison(float(np.median(levels)), sensors)
