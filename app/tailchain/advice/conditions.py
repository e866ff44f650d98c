"""Which sensors tell of the conditions, such as the load or the weather.

Causes are independent of each other, and once they are known the other sensors have nothing left in
common. Where the values cannot tell a cause from what follows it, the names may.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from tailchain.advice.names import DEMAND, WEATHER, says
from tailchain.advice.study import Study
from tailchain.detection.arrays import Bools, Floats

_RELATED = 0.4  # the correlation between two sensors that move together
_LITTLE = 0.15  # correlation left unexplained
_CLEARLY = 2.0  # times as much is left by any other choice
_MOST_CAUSES, _MOST_CANDIDATES, _MOST_SENSORS = 3, 12, 48
_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
_ROWS = 4096


class Conditions(NamedTuple):
    causes: tuple[str, ...] = ()  # by their values
    named: tuple[str, ...] = ()  # by their names, where the values do not tell
    weather: tuple[str, ...] = ()  # by name, though it explains too little to be advised
    leading: str | None = None  # failing those, the one that the others follow most closely


def find_conditions(study: Study, stopped: Bools) -> Conditions:
    if len(study.moving) < 2:
        return Conditions()
    rows = np.flatnonzero(~stopped)
    table = np.array([own[rows[:: len(rows) // _ROWS + 1]] for own in study.moving.values()]).T
    scores = _standardised(table)
    ties = _correlations(scores.T @ scores)
    related = np.flatnonzero((ties > _RELATED).any(axis=1))
    related = related[np.argsort(-(ties[related] ** 2).sum(axis=1))][:_MOST_SENSORS]
    names = [list(study.moving)[at] for at in related]

    found = _causes(scores[:, related])
    causes = {names[at] for at in found or ()}
    # The weather soon leaves the range of a history, and as context then costs false alarms.
    words = DEMAND if found is None else f"{DEMAND}|{WEATHER}"
    named = set() if causes else {name for name in names if says(name, words)}
    if 0 < len(causes | named) < len(names):
        order = list(study.moving).index
        return Conditions(tuple(sorted(causes, key=order)), tuple(sorted(named, key=order)))
    weather = tuple(name for name in study.moving if says(name, WEATHER))
    return Conditions(weather=weather, leading=names[0] if len(names) > 2 else None)


def _causes(scores: Floats) -> tuple[int, ...] | None:
    """The fewest sensors that leave the others nothing in common, or None if no few do.

    Empty if there is more than one such choice.
    """
    count = scores.shape[1]
    if count < 3:
        return ()
    knots = np.quantile(scores, _KNOTS, axis=0)
    terms = np.hstack([scores, *(np.maximum(scores - knot, 0) for knot in knots)])
    terms -= terms.mean(axis=0)
    products = terms.T @ terms
    ties = _correlations(products[:count, :count])

    def left_over(causes: tuple[int, ...]) -> float:
        given = np.isin(np.arange(len(products)) % count, causes)
        rest = np.flatnonzero(~given[:count])
        across = products[given][:, rest]
        slopes = np.linalg.lstsq(products[given][:, given], across, rcond=1e-9)[0]
        left = _correlations(products[rest][:, rest] - across.T @ slopes)
        # Only pairs that had something in common can show that it is gone.
        shared = left[ties[rest][:, rest] > _RELATED / 2]
        among = ties[causes, :][:, causes].max() / 2
        return float(max(np.sqrt((shared**2).sum() / max(len(shared), 1)), among))

    for size in range(1, min(_MOST_CAUSES, count - 1) + 1):
        choices = combinations(range(min(count, _MOST_CANDIDATES)), size)
        (least, best), (second, _) = sorted((left_over(each), each) for each in choices)[:2]
        if not least:  # The rest had nothing in common to explain.
            return None
        if least < _LITTLE:
            return best if second > max(_CLEARLY * least, _LITTLE) else ()
    return None


def _standardised(table: Floats) -> Floats:
    masked = np.ma.masked_invalid(table)
    scores: Floats = ((masked - masked.mean(axis=0)) / masked.std(axis=0)).filled(0)
    return scores


def _correlations(products: Floats) -> Floats:
    """Their sizes, with none between a sensor and itself."""
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-9))
    sizes: Floats = np.abs(products) / np.outer(lengths, lengths)
    np.fill_diagonal(sizes, 0)
    return sizes
