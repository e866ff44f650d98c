"""Comparing sets of rows: recent ones with the pinned baseline, held ones with the reference."""

import numpy as np

from app.detection.arrays import Bools, Floats
from app.detection.detector import INSTANT, SMOOTHED, Detector, Sample
from app.detection.explain import explain
from app.monitor.results import MAX_CONTRIBUTORS
from app.monitor.summary import Difference

DRIFT_CHANCE = 1e-5
_LEAST_SHARE = 0.05


def compare(
    detector: Detector, sample: Sample, sensors: tuple[str, ...], context: Bools
) -> tuple[float, tuple[Difference, ...]]:
    """How far the typical row lies from the detector's own (1 is well away), and in what."""
    values, smoothed = (
        np.ascontiguousarray(part - detector.centre) for part in (sample.values, sample.smoothed)
    )
    scores = detector.score(values, smoothed)
    limit, slow_limit = detector.limits(DRIFT_CHANCE)
    levels = np.fmax(scores.table[:, INSTANT] / limit, scores.table[:, SMOOTHED] / slow_limit)
    found = explain(detector, values, smoothed, scores, np.arange(len(sample)), ~context)
    rows, picks = np.nonzero(found.sensors >= 0)
    blamed = found.sensors[rows, picks]
    gains = found.gains + 1e-300
    shares = np.bincount(blamed, gains[rows, picks] / gains.sum(axis=1)[rows]) / len(sample)

    def typical(table: Floats, sensor: int) -> float:
        return float(np.median(table[blamed == sensor]))

    seen, expected = sample.values[rows, blamed], found.expected[rows, picks]
    return float(np.median(levels)), tuple(
        Difference(sensors[at], round(float(shares[at]), 4), typical(seen, at), typical(expected, at))
        for at in np.argsort(-shares, kind="stable")[:MAX_CONTRIBUTORS]
        if shares[at] >= _LEAST_SHARE
    )
