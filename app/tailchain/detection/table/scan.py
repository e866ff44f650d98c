"""Outliers among the rows of a plain table, by either paper's method."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.chains.pcod import CHAIN_K, Chains, typical_gamma
from tailchain.detection.chains.pool import Pool, make_pool
from tailchain.detection.search.neighbours import Index
from tailchain.detection.table.blame import explain_rows
from tailchain.detection.table.chains import table_chains
from tailchain.detection.table.points import fill_gaps, min_max, principal_components
from tailchain.detection.table.tail import P_THRESHOLD, TableTail, fit_table_tail
from tailchain.errors import BadInput, TooLarge

Method = Literal["pcod", "ccod", "distance"]

MIN_ROWS = 4
MAX_ROWS = 500_000
MAX_COLUMNS = 4096
MAX_CELLS = 20_000_000
MAX_LINKS = 25_000_000  # rows × k
_CASCADE_K = 20
_POOL_WIDTH = 32


@dataclass(frozen=True)
class ScanOptions:
    """Whatever is None is chosen from the method and the table."""

    method: Method = "pcod"
    k: int | None = None
    metric: str | None = None
    gamma: float | None = None
    p_threshold: float = P_THRESHOLD
    pca: float | None = None
    published: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Scan:
    """Arrays have one entry for each of `rows`: the table's rows that hold any value."""

    options: ScanOptions
    k: int
    metric: str
    gamma: float
    rows: Ints
    points: Floats
    chains: Chains
    distances: Floats
    tail: TableTail
    p_values: Floats
    outliers: Bools
    shares: Floats
    """For each outlier in turn, each column's share of its gap from the expected values."""
    expected: Floats
    """For each outlier in turn, the values usual for such a row, in the table's units."""

    def furthest_first(self) -> Ints:
        """Positions among the outliers, by falling distance."""
        return np.argsort(-self.distances[self.outliers], kind="stable")


class Judgement(NamedTuple):
    gamma: float
    chains: Chains
    distances: Floats
    tail: TableTail
    p_values: Floats
    outliers: Bools


def scan_table(values: Floats, options: ScanOptions) -> Scan:
    """`values` is rows × columns, with NaN for an empty cell."""
    check_size(*values.shape)
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    values = values[rows]
    k = options.k or default_k(options.method, len(rows))
    _check(options, len(rows), k)
    metric = options.metric or ("manhattan" if options.method == "distance" else "euclidean")
    scaled = fill_gaps(min_max(values))
    points = principal_components(scaled, options.pca) if options.pca else scaled

    walks = options.method == "ccod" or options.published
    width = max(k, _chain_k(options, len(rows), k), _POOL_WIDTH if walks else 0)
    found = judge(points, make_pool(Index(points, metric), width), options, k)
    shares, expected = explain_rows(values, found.outliers, metric)
    return Scan(
        options, k, metric, rows=rows, points=points, shares=shares, expected=expected,
        **found._asdict(),
    )  # fmt: skip


def judge(points: Floats, pool: Pool, options: ScanOptions, k: int) -> Judgement:
    chain_k = _chain_k(options, len(points), k)
    gamma = options.gamma or typical_gamma(pool.distances[:, :chain_k], pool.indices[:, :chain_k])
    if options.method == "ccod" and not options.gamma:
        # A walk's single links vary more than PCOD's, and most of all along a line.
        gamma = 1 + (gamma - 1) * (1.5 if np.count_nonzero(np.ptp(points, axis=0)) > 1 else 4.5)
    chains = table_chains(
        points, pool, options.method, chain_k, gamma, options.published, options.seed
    )

    distances = pool.distances[:, k - 1].copy()
    tail = fit_table_tail(distances, chains.labels >= 0)
    p_values = tail.p_values(distances)
    outliers = p_values < options.p_threshold if options.method == "distance" else chains.labels < 0
    return Judgement(gamma, chains, distances, tail, p_values, outliers)


def _chain_k(options: ScanOptions, rows: int, k: int) -> int:
    return default_k("pcod", rows) if options.method == "distance" else k


def default_k(method: Method, rows: int) -> int:
    """Smaller for a small table, so that a group of a twentieth of its rows can form a chain."""
    if method == "ccod":
        return min(max(5, rows // 10), _CASCADE_K, rows - 1)
    return min(max(5, math.isqrt(rows // 4)), CHAIN_K, rows - 1)


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise TooLarge(
            f"the table has {rows:,} rows of {columns:,} columns; "
            f"scan takes at most {MAX_ROWS:,} rows and {MAX_CELLS:,} cells"
        )


def _check(options: ScanOptions, rows: int, k: int) -> None:
    if rows < MIN_ROWS:
        raise BadInput(f"scan needs at least {MIN_ROWS} rows with values; the table has {rows}")
    if not 0 < k < rows:
        raise BadInput(f"--k is {k}, but must be from 1 to {rows - 1}, the number of other rows")
    if rows * k > MAX_LINKS:
        raise TooLarge(f"--k can be at most {MAX_LINKS // rows} for {rows:,} rows")
    if options.gamma is not None and not 1 <= options.gamma <= 1000:
        raise BadInput(f"--gamma is {options.gamma:g}, but must be from 1 to 1000")
    if options.pca is not None and not 0 < options.pca <= 1:
        raise BadInput(f"--pca is {options.pca:g}, but must be a share of the variance, as in 0.95")
    if not 0 < options.p_threshold < 1:
        raise BadInput(f"--p-threshold is {options.p_threshold:g}, but must be between 0 and 1")
    if options.published and options.method == "distance":
        raise BadInput("--published applies only to --method pcod or ccod")
