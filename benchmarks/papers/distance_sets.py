"""The first paper's real sets: AUC at the best k, and QQ R² of the 17 families."""

import re

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.papers.common import SHARED, load_sets
from benchmarks.tables import print_table
from tailchain.detection.distributions.families import FAMILIES, fit_family
from tailchain.detection.search.neighbours import Index
from tailchain.detection.table.points import min_max

PAPER = SHARED / "papers" / "distribution-aware-outlier-detection.txt"
# The paper's name for each of FAMILIES.
PAPER_NAMES = [f"log_{name}" for name in ("norm", "t", "laplace", "logistic", "skewnorm")] + [
    f"raw_{name}"
    for name in (
        *("expon", "chi2", "gamma", "weibull_min", "invgauss", "rayleigh", "wald", "pareto"),
        *("nakagami", "logistic", "powerlaw", "skewnorm"),
    )
]


def published_r2():
    """Tables A1 to A4: for each set, its 17 figures in the order of FAMILIES."""
    figures = {}
    tables = re.findall(r"^Table A[1-4]\. R.*\n\n((?:.+\n)+)", PAPER.read_text("utf-8"), re.M)
    for table in tables:
        header, *lines = table.splitlines()
        rows = [re.findall(r"([\d.]+)%", line) for line in lines if "%" in line]
        figures |= dict(zip(header.split(), np.array(rows, float).T / 100, strict=True))
    figures["Lymphography"] = figures["Lymphogra"]
    return figures


def main():
    their_r2 = published_r2()
    rows, ours, theirs = [], [], []
    for published, values, labels in load_sets("dami"):
        distances = Index(min_max(values), "manhattan").search_self(69)[0]
        aucs = {k: roc_auc_score(labels, distances[:, k - 1]) for k in range(2, 70)}
        k, target = max(aucs, key=aucs.get), float(published["l1_KNN_auc"])
        # Each family at the k the paper lists for it, which counts the row itself.
        fits = [
            fit_family(family, distances[:, int(published[f"{name}_k"]) - 2])
            for family, name in zip(FAMILIES, PAPER_NAMES, strict=True)
        ]
        ours.append([fit.r2 for fit in fits])
        theirs.append(their_r2[published["set"]])
        rows.append(
            [
                published["set"],
                f"{aucs[k]:.4f} ({target:.4f})",
                f"{k} ({published['l1_KNN_k']})",
                "yes" if abs(aucs[k] - target) <= 0.001 else "NO",
                f"{max(ours[-1]):.3f} ({max(theirs[-1]):.3f})",
                f"{np.mean(ours[-1]):.3f} ({np.mean(theirs[-1]):.3f})",
            ]
        )
    header = ["Set", "AUC", "Best k", "Within 0.001", "Best QQ R²", "Mean QQ R²"]
    print_table("First paper, by set: ours (published)", header, rows)

    ours, theirs = np.array(ours), np.array(theirs)
    gaps = np.abs(ours - theirs)
    columns = ours.mean(0), theirs.mean(0), np.median(gaps, 0), (gaps <= 0.01).sum(0)
    header = ["Family", "Mean QQ R²", "Published", "Median gap", "Sets within 0.01"]
    print_table("First paper, by family", header, zip(FAMILIES, *columns, strict=True))
