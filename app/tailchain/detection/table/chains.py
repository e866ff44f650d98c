"""Chains for a table that holds its own outliers, with two repairs that healthy data can skip.

Both papers' methods call any large enough group normal, however thinly it is spread. And CCOD can
miss an ordinary point by chance.
"""

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.detection.chains.ccod import cascade_chains
from tailchain.detection.chains.pcod import Chains, find_chains, published_chains
from tailchain.detection.chains.pool import Pool

_BACKGROUND_ROWS = 5  # Fewer cannot surround anything.
_BACKGROUND_SHARE = 0.15  # A chain with more of the table than this is never background.


def table_chains(
    points: Floats, pool: Pool, method: str, k: int, gamma: float, published: bool = False,
    seed: int = 0,
) -> Chains:  # fmt: skip
    if published:
        return (cascade_chains if method == "ccod" else published_chains)(pool, k, gamma, seed)
    if method == "ccod":
        return repair_cascade(points, pool, cascade_chains(pool, k, gamma, seed), k, gamma)
    chains = find_chains(pool.distances[:, :k], pool.indices[:, :k], gamma)
    return _drop_background(points, chains, gamma)


def repair_cascade(points: Floats, pool: Pool, chains: Chains, k: int, gamma: float) -> Chains:
    return _adopt_missed(pool, _drop_background(points, chains, gamma), k, gamma)


def _drop_background(points: Floats, chains: Chains, gamma: float) -> Chains:
    """Dissolve each small, thin chain that is spread around a larger and much denser one.

    A sparse group of its own has no such chain inside it.
    """
    reach, labels = chains.reach, chains.labels.copy()
    if not len(chains.sizes):
        return chains
    thin = chains.mean_links > gamma * np.median(reach[labels >= 0])
    small = (chains.sizes >= _BACKGROUND_ROWS) & (chains.sizes <= _BACKGROUND_SHARE * len(points))
    for chain in np.flatnonzero(thin & small):
        members = chains.labels == chain
        gaps = points - points[members].mean(axis=0)
        radii = np.einsum("ij,ij->i", gaps, gaps)
        denser = (reach > 0) & (reach * gamma < chains.mean_links[chain])
        if np.count_nonzero(denser & (radii < np.quantile(radii[members], 0.75))) > members.sum():
            labels[members] = -1
    kept = np.flatnonzero(np.bincount(labels[labels >= 0], minlength=1))
    labels = np.where(labels >= 0, np.searchsorted(kept, labels), -1)
    return Chains.from_labels(labels, chains.mean_links[kept])


def _adopt_missed(pool: Pool, chains: Chains, k: int, gamma: float) -> Chains:
    """A walk passes some ordinary points by, and one of a close pair fails as a start.

    Each joins the chain of its nearest chained neighbour, if that chain would accept the link.
    """
    labels = chains.labels.copy()
    loose = np.flatnonzero(labels < 0)
    rank = np.argmax(labels[pool.indices[loose, :k]] >= 0, axis=1)
    anchors, lengths = pool.indices[loose, rank], pool.distances[loose, rank]
    joins = lengths <= gamma * chains.reach[anchors]
    labels[loose[joins]] = chains.labels[anchors[joins]]
    return Chains.from_labels(labels, chains.mean_links)
