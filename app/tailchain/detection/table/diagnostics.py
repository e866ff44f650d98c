"""What both papers' methods see in a set of points, for a person to look at."""

from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.detection.chains.pcod import CHAIN_K, Chains, find_chains, typical_gamma
from tailchain.detection.chains.pool import make_pool
from tailchain.detection.distributions.families import FamilyFit, fit_families
from tailchain.detection.search.neighbours import Index
from tailchain.detection.table.chains import table_chains
from tailchain.detection.table.points import principal_components, sample_rows
from tailchain.detection.table.tail import P_THRESHOLD, fit_table_tail

SWEEP = range(2, 70)
SWEEP_ROWS = 10_000


@dataclass(frozen=True)
class AtK:
    """The results with one value of k. Shares are of the rows in the sweep."""

    k: int
    median_distance: float
    family: str | None
    r2: float | None
    small_p_share: float
    unchained_share: float


@dataclass(frozen=True)
class Breaks:
    """For each unchained point, the link to a chain that came closest to holding."""

    points: Ints
    anchors: Ints
    lengths: Floats
    ratios: Floats
    """Each link's length over the mean link of its anchor's chain."""


@dataclass(frozen=True)
class Diagnostics:
    distances: Floats
    """The sorted distances that were fitted."""
    fits: list[FamilyFit]
    """Best QQ R² first."""
    chosen: FamilyFit | None
    sweep: list[AtK]
    sweep_rows: int
    plane: Floats
    """The points in two dimensions: as they are, or their first two principal components."""
    projected: bool
    chains: Chains
    gamma: float
    breaks: Breaks


def diagnose(
    points: Floats,
    metric: str,
    *,
    k: int = CHAIN_K,
    distances: Floats | None = None,
    family: str | None = None,
    chains: Chains | None = None,
    gamma: float | None = None,
) -> Diagnostics:
    """Diagnose two or more points.

    A caller that has its own calibration `distances`, `family`, `chains` or `gamma` passes them,
    and is shown those. The rest is worked out from the points and their k-th neighbours.
    """
    k = min(k, len(points) - 1)
    if chains is None or gamma is None or distances is None:
        graph = Index(points, metric).search_self(k)
        gamma = gamma or typical_gamma(*graph)
        chains = chains or find_chains(*graph, gamma)
        if distances is None:
            distances = fit_table_tail(graph[0][:, -1], chains.labels >= 0).sample
    distances = np.sort(distances[distances > 0])
    fits = sorted(fit_families(distances), key=lambda fit: -fit.r2)
    chosen = next((fit for fit in fits if fit.name == family), fits[0] if fits else None)
    sample = points[sample_rows(len(points), SWEEP_ROWS)]
    projected = points.shape[1] > 2
    plane = principal_components(points, 0.0) if projected else np.pad(points, ((0, 0), (0, 2)))
    return Diagnostics(
        distances, fits, chosen, _sweep(sample, metric), len(sample), plane[:, :2], projected,
        chains, gamma, find_breaks(points, metric, chains),
    )  # fmt: skip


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


def _sweep(points: Floats, metric: str) -> list[AtK]:
    """Every k from one search: the nearest k neighbours are the first k of the nearest 69."""
    pool = make_pool(Index(points, metric), SWEEP[-1])
    distances, indices = pool.distances, pool.indices
    sweep = []
    for k in range(SWEEP[0], distances.shape[1] + 1):
        gamma, kth = typical_gamma(distances[:, :k], indices[:, :k]), distances[:, k - 1]
        chained = table_chains(points, pool, "pcod", k, gamma).labels >= 0
        tail = fit_table_tail(kth, chained)
        family, r2 = (tail.chosen.name, tail.chosen.r2) if tail.chosen else (None, None)
        small = float(np.mean(tail.p_values(kth) < P_THRESHOLD))
        sweep.append(AtK(k, float(np.median(kth)), family, r2, small, float(np.mean(~chained))))
    return sweep
