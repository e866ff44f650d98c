"""Data, scores and the second paper's tuning protocol."""

import csv
import functools
from pathlib import Path

import numpy as np

from tailchain.detection.chains.ccod import cascade_chains
from tailchain.detection.chains.pcod import published_chains
from tailchain.detection.chains.pool import make_pool
from tailchain.detection.search.neighbours import Index
from tailchain.detection.table.chains import repair_cascade, table_chains
from tailchain.detection.table.scan import ScanOptions, scan_table

SHARED = Path(__file__).resolve().parents[3] / "shared"
GAMMAS = np.linspace(1, 5, 21)
KS = range(5, 55, 5)
SEEDS = range(5)
FINALISTS = 8


def load_sets(folder):
    """Each set's row of published figures, its values and its labels."""
    folder = SHARED / "data" / "tabular" / folder
    with (folder / "published.csv").open() as file:
        for published in csv.DictReader(file):
            if (path := folder / f"{published['set']}.npz").exists():
                with np.load(path) as arrays:
                    yield published, arrays["X"].astype(float), arrays["y"] == 1


def flag_scores(flags, labels):
    """The AUC of yes-or-no flags, which is their balanced accuracy; precision; false flags."""
    false_flags = flags[~labels].mean()
    auc = (flags[labels].mean() + 1 - false_flags) / 2
    return np.array([auc, labels[flags].mean() if flags.any() else 0.0, false_flags])


def tuned_scores(points, labels):
    """Each chain method at the best point of the paper's grid, from one neighbour search.

    The grid is run on one seed, and its best few points on five, whose mean decides.
    """
    pool = make_pool(Index(points, "euclidean"), 128)
    cascade = functools.cache(functools.partial(cascade_chains, pool))
    repaired = functools.cache(lambda k, g: table_chains(points, pool, "pcod", k, g))
    methods = {
        "CCOD": lambda k, g, seed: repair_cascade(points, pool, cascade(k, g, seed), k, g),
        "PCOD": lambda k, g, _: repaired(k, g),
        "CCOD as published": cascade,
        "PCOD as published": functools.partial(published_chains, pool),
    }
    return {name: _tune(chain, labels) for name, chain in methods.items()}


def _tune(chain, labels):
    def score(setting, seeds):
        runs = [flag_scores(chain(*setting, seed).labels < 0, labels) for seed in seeds]
        return tuple(np.mean(runs, axis=0))

    grid = sorted(((k, gamma) for k in KS for gamma in GAMMAS), key=lambda s: score(s, SEEDS[:1]))
    return np.array(max(score(setting, SEEDS) for setting in grid[-FINALISTS:]))


def default_scores(values, labels):
    """What `tailchain scan` gives with no option but the method."""
    return {
        f"scan {method}": flag_scores(scan_table(values, ScanOptions(method)).outliers, labels)
        for method in ("ccod", "pcod", "distance")
    }
