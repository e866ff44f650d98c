"""Peers at Tailchain's own rate of false alarms. Their thresholds are set with hindsight."""

from itertools import pairwise

import numpy as np

from benchmarks.detection import plants
from benchmarks.detection.data import SETS
from benchmarks.detection.outcomes import Outcome, Pool
from benchmarks.detection.peers import PEERS

PLANT_PEERS = ("PCA T²/Q", "Boosted trees")
_REFIT, _MEMORY = 30 * plants.DAY, 365 * plants.DAY
_RUN_IN = 200  # readings, for a peer's averages to settle


def on_labelled_set(peer, data, false_alarms):
    cases = list(SETS[data]())
    scores = [PEERS[peer](case.history.values, case.stream.values) for case in cases]
    healthy = np.concatenate([own[case.healthy] for own, case in zip(scores, cases, strict=True)])
    limit = np.quantile(healthy, 1 - false_alarms, method="higher")
    pairs = zip(cases, scores, strict=True)
    return Pool([Outcome(case, own > limit) for case, own in pairs]).headline(data)


def _refitting(peer, stream):
    """Scores for the untouched readings, and with each kind of fault.

    The peer is refitted monthly on the last year. Unlike Tailchain, it is spared the counters
    and never learns a seeded fault.
    """
    times, steps = stream.readings.times, np.diff(stream.readings.values, axis=0)
    plain = (steps < 0).sum(axis=0) > 0.05 * (steps > 0).sum(axis=0)
    versions = (stream.readings, *map(stream.seeded, plants.KINDS))
    values = np.stack([each.values[:, plain] for each in versions])
    starts = np.unique(np.searchsorted(times, np.arange(stream.times[0], times[-1], _REFIT)))
    pieces = []
    for first, end in pairwise([*starts, len(times)]):
        history = values[0, np.searchsorted(times, times[first] - _MEMORY) : first]
        scores = PEERS[peer](history, np.vstack(values[:, max(first - _RUN_IN, 0) : end]))
        pieces.append(scores.reshape(len(values), -1)[:, first - end :])
    return np.hstack(pieces)


def on_plant(peer, stream, ours):
    """With the lowest threshold that pages no oftener, and alarms no longer, than `ours`."""
    scores, *seeded = _refitting(peer, stream)
    shares = np.linspace(ours["in_alarm"], 0, 200)
    limit = next(
        each
        for each in np.quantile(scores[stream.healthy], 1 - shares, method="higher")
        if stream.pages_a_month(scores > each) <= ours["pages"]
    )
    found = {"pages": stream.pages_a_month(scores > limit)}
    found["in_alarm"] = (scores > limit)[stream.healthy].mean()
    for kind, own in zip(plants.KINDS, seeded, strict=True):
        found[f"{kind}_caught"] = stream.caught(kind, own > limit)
        found[f"{kind}_by_chance"] = stream.caught(kind, scores > limit)
    return found
