"""Peers at Tailchain's own rate of false alarms. Their thresholds are set with hindsight."""

import numpy as np

from benchmarks.detection import plants
from benchmarks.detection.data import SETS
from benchmarks.detection.outcomes import Outcome, Pool
from benchmarks.detection.peers import PEERS

PLANT_PEERS = ("PCA T²/Q", "Boosted trees")
_REFIT, _MEMORY = 90 * plants.DAY, 365 * plants.DAY


def on_labelled_set(peer, data, false_alarms):
    cases = list(SETS[data]())
    scores = [PEERS[peer](case.history.values, case.stream.values) for case in cases]
    healthy = np.concatenate([own[case.healthy] for own, case in zip(scores, cases, strict=True)])
    limit = np.quantile(healthy, 1 - false_alarms, method="higher")
    pairs = zip(cases, scores, strict=True)
    return Pool([Outcome(case, own > limit) for case, own in pairs]).headline(data)


def _refitting(peer, readings, history_rows):
    """It is refitted each quarter on the last year, and is spared the counters."""
    times, steps = readings.times, np.diff(readings.values, axis=0)
    values = readings.values[:, (steps < 0).sum(axis=0) > 0.05 * (steps > 0).sum(axis=0)]
    starts = np.unique(np.searchsorted(times, np.arange(times[history_rows], times[-1], _REFIT)))
    pieces = (
        PEERS[peer](
            values[np.searchsorted(times, times[first] - _MEMORY) : first], values[first:end]
        )
        for first, end in zip(starts, [*starts[1:], len(times)], strict=True)
    )
    return np.concatenate(list(pieces))


def on_plant(peer, stream, ours):
    """With the lowest threshold that pages no oftener, and alarms no longer, than `ours`."""
    scores = _refitting(peer, stream.readings, stream.history_rows)
    shares = np.linspace(ours["in_alarm"], 0, 200)
    limit = next(
        each
        for each in np.quantile(scores[stream.healthy], 1 - shares, method="higher")
        if stream.pages_a_month(scores > each) <= ours["pages"]
    )
    found = {"pages": stream.pages_a_month(scores > limit)}
    found["in_alarm"] = (scores > limit)[stream.healthy].mean()
    for kind in plants.KINDS:
        alarm = _refitting(peer, stream.seeded(kind), stream.history_rows) > limit
        found[f"{kind}_caught"] = stream.caught(kind, alarm)
        found[f"{kind}_by_chance"] = stream.caught(kind, scores > limit)
    return found
