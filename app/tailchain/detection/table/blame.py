"""Which columns make a flagged row unusual, and what their values should have been."""

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.search.neighbours import Index
from tailchain.detection.table.points import sample_rows

_COMPARED_ROWS = 2000
_NEAREST_ROWS = 8
_MOST_BLAMED = 5
_WIDEST_GAP = 1000  # in ranges, so that a wild value leaves a sum some digits for the rest


def explain_rows(values: Floats, flagged: Bools, metric: str) -> tuple[Floats, Floats]:
    """For each flagged row and column: its share of the blame, and its expected value.

    Columns are set aside, the worst first, until the rest of the row looks ordinary. The ordinary
    rows most like that rest then say what was expected. The rows nearest the whole row would not
    do: they are the most extreme in its faulty columns.
    """
    ordinary, strays = values if flagged.all() else values[~flagged], values[flagged]
    low = np.fmin.reduce(ordinary, axis=0)
    own_range, whole_range = (np.fmax.reduce(each, axis=0) - low for each in (ordinary, values))
    scale = np.where(own_range > 0, own_range, np.where(whole_range > 0, whole_range, 1.0))
    power = 2 if metric == "euclidean" else 1

    def scaled(rows: Floats) -> Floats:
        ranges: Floats = (rows - low) / scale
        return ranges.clip(-_WIDEST_GAP, _WIDEST_GAP)

    points, sample = scaled(ordinary), sample_rows(len(ordinary), _COMPARED_ROWS)
    whole = np.nan_to_num(points, nan=0.5)
    usual_gap = _usual_gap(whole[sample], metric) ** power
    # The sample may miss a small group, so each row is also compared with its own neighbours.
    nearest = Index(whole, metric).search(
        np.nan_to_num(scaled(strays), nan=0.5), min(_NEAREST_ROWS, len(ordinary))
    )[1]
    alike_count = min(max(len(sample) // 50, 3), 15)
    shares, expected = np.zeros_like(strays), np.empty_like(strays)
    for at, stray in enumerate(scaled(strays)):
        compared = np.union1d(sample, nearest[at])
        gaps = np.nan_to_num(np.abs(whole[compared] - stray) ** power)
        blamed, remaining = _set_aside(gaps, usual_gap)
        alike = compared[remaining <= np.sort(remaining)[:alike_count][-1]]
        expected[at] = _middle_values(ordinary[alike])
        blame = np.nan_to_num(np.abs(stray - scaled(expected[at])) ** power)
        if remaining.min() <= usual_gap and blame[blamed].any():
            blame[~blamed] = 0
        shares[at] = blame / (blame.sum() or 1)
    return shares, expected


def _usual_gap(points: Floats, metric: str) -> float:
    if len(points) < 2:
        return 0.0
    return float(np.quantile(Index(points, metric).search_self(1)[0], 0.99))


def _set_aside(gaps: Floats, usual_gap: float) -> tuple[Bools, Floats]:
    """The columns set aside, and the gap to each compared row in the others."""
    blamed, remaining = np.zeros(gaps.shape[1], np.bool_), gaps.sum(axis=1)
    for _ in range(min(_MOST_BLAMED, len(blamed))):
        left = np.where(blamed, np.inf, (remaining[:, None] - gaps).min(axis=0))
        # Of columns that would each settle it, the one furthest from every ordinary value.
        worst = np.lexsort((left, -gaps.min(axis=0), np.maximum(left, usual_gap)))[0]
        blamed[worst] = True
        remaining = gaps @ ~blamed
        if remaining.min() <= usual_gap:
            break
    return blamed, remaining


def _middle_values(rows: Floats) -> Floats:
    """Each column's lower median: a value that was really seen, which matters if it is coarse."""
    middle: Ints = np.maximum(np.isfinite(rows).sum(axis=0) - 1, 0) // 2
    return np.sort(rows, axis=0)[middle, np.arange(rows.shape[1])]
