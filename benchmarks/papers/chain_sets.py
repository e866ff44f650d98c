"""The second paper's real sets, tuned as it tunes them and with no tuning."""

import warnings

import numpy as np
from pyod.models.ecod import ECOD
from pyod.models.lof import LOF

from benchmarks.papers.common import (
    KS,
    default_scores,
    flag_scores,
    load_sets,
    tuned_scores,
)
from benchmarks.tables import print_table
from tailchain.detection.table.points import min_max, principal_components

PUBLISHED_AS = {
    "CCOD as published": "CCOD",
    "PCOD as published": "PCOD",
    "LOF": "LOF",
    "ECOD": "ECOD",
}


def peer_scores(values, points, labels):
    """Tuned, the peers are told the true share of outliers. Untuned, they see what scan sees."""

    def score(detector, data):
        with warnings.catch_warnings(action="ignore"):
            return flag_scores(detector.fit(data).labels_ == 1, labels)

    share = labels.mean()
    return {
        "LOF": max((score(LOF(k, contamination=share), points) for k in KS), key=tuple),
        "ECOD": score(ECOD(share), points),
        "LOF untuned": score(LOF(), min_max(values)),
        "ECOD untuned": score(ECOD(), values),
    }


def main():
    results, figures = {}, {}
    for published, values, labels in load_sets("chain"):
        points = principal_components(values, 0.95)
        figures[published["set"]] = published
        results[published["set"]] = {
            **tuned_scores(points, labels),
            **peer_scores(values, points, labels),
            **default_scores(values, labels),
        }
    methods = list(next(iter(results.values())))

    def cell(names, method, measure):
        text = f"{np.mean([results[name][method][measure] for name in names]):.2f}"
        if method in PUBLISHED_AS:
            column = f"{PUBLISHED_AS[method]}_{('auc', 'precision')[measure]}"
            text += f" ({np.mean([float(figures[name][column]) for name in names]):.2f})"
        return text

    rows = []
    for method in methods:
        false_flags = np.mean([scores[method][2] for scores in results.values()])
        rows.append(
            [method, cell(results, method, 0), cell(results, method, 1), f"{false_flags:.1%}"]
        )
    title = f"Second paper, mean of {len(results)} real sets: ours (published)"
    print_table(title, ["Method", "AUC", "Precision", "Normal rows flagged"], rows)
    rows = [[name, *(cell([name], method, 0) for method in methods)] for name in results]
    print_table("Second paper, AUC by set: ours (published)", ["Set", *methods], rows)
