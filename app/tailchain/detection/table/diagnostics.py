"""What both papers' methods see in a set of points, for a person to look at."""

from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.detection.chains.pcod import CHAIN_K, Chains, find_chains
from tailchain.detection.chains.pool import make_pool
from tailchain.detection.distributions.families import FamilyFit
from tailchain.detection.search.neighbours import Index
from tailchain.detection.table.points import principal_components, sample_rows
from tailchain.detection.table.scan import Scan, judge

SWEEP = range(2, 70)
SWEEP_ROWS = 10_000
_LEADING_COLUMNS = 3


@dataclass(frozen=True)
class AtK:
    """What a scan would find with one value of k."""

    k: int
    flagged_share: float
    median_distance: float
    fit: FamilyFit | None


@dataclass(frozen=True)
class Breaks:
    """For each unchained point, the link to a chain that came closest to holding."""

    points: Ints
    anchors: Ints
    lengths: Floats
    ratios: Floats
    """Each link's length over the mean link of its anchor's chain."""


def sweep_scan(scan: Scan) -> list[AtK]:
    """The scan's own method and options at each k, on at most `SWEEP_ROWS` rows.

    One search serves them all: the nearest k neighbours are the first k of the nearest 69.
    """
    points = scan.points[np.sort(sample_rows(len(scan.points), SWEEP_ROWS))]
    ks = [k for k in sorted({*SWEEP, scan.k}) if k < len(points)]
    pool = make_pool(Index(points, scan.metric), ks[-1])
    judged = ((k, judge(points, pool, scan.options, k)) for k in ks)
    return [
        AtK(k, float(each.outliers.mean()), float(np.median(each.distances)), each.tail.chosen)
        for k, each in judged
    ]


def sweep_chains(points: Floats, metric: str, gamma: float) -> dict[int, int]:
    """How many points are in no chain at each k, chained as a live model's reference is."""
    distances, indices = Index(points, metric).search_self(min(SWEEP[-1], len(points) - 1))
    return {
        k: int((find_chains(distances[:, :k], indices[:, :k], gamma).labels < 0).sum())
        for k in range(SWEEP[0], distances.shape[1] + 1)
    }


def find_breaks(points: Floats, metric: str, chains: Chains) -> Breaks:
    chained, loose = np.flatnonzero(chains.labels >= 0), np.flatnonzero(chains.labels < 0)
    if not len(chained):
        return Breaks(chained, chained, np.empty(0), np.empty(0))
    index = Index(points[chained], metric)
    lengths, nearest = index.search(points[loose], min(CHAIN_K, len(chained)))
    anchors = chained[nearest]
    ratios = lengths / chains.reach[anchors]
    best = np.arange(len(loose)), ratios.argmin(axis=1)
    return Breaks(loose, anchors[best], lengths[best], ratios[best])


def standardised(values: Floats, like: Floats) -> Floats:
    """In the standard deviations of `like`'s columns, from their means. A gap becomes 0."""
    known = np.ma.masked_invalid(like)
    spread = known.std(axis=0).filled(0)
    scores: Floats = (values - known.mean(axis=0).filled(0)) / np.where(spread > 0, spread, np.inf)
    return np.nan_to_num(scores)


def flatten(points: Floats) -> Floats:
    """The points in two dimensions: as they are, or their first two principal components."""
    if points.shape[1] > 2:
        plane = principal_components(points, 0.0)[:, :2]
        return plane * np.where(points.sum(axis=1) @ plane < 0, -1, 1)  # "higher" reads best
    return np.pad(points, ((0, 0), (0, 2)))[:, :2]


def leading_columns(axis: Floats, values: Floats) -> dict[int, bool]:
    """The few columns that follow an axis most closely, and whether each rises along it."""
    follows = axis @ standardised(values, values)
    closest = np.argsort(-np.abs(follows), kind="stable")[:_LEADING_COLUMNS].tolist()
    least = np.abs(follows).max() / 2
    return {column: bool(follows[column] > 0) for column in closest if abs(follows[column]) > least}
