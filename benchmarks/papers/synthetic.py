"""The second paper's synthetic families, rebuilt from its description: it gives no generator."""

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.papers.common import default_scores, tuned_scores
from benchmarks.tables import print_table

# Mean AUC over the 3%, 5% and 7% rows of the paper's Table 4, for CCOD and for PCOD.
PUBLISHED = {
    "Groups_e": (0.988, 0.998),
    "Groups_u": (1.000, 1.000),
    "Groups_g": (0.967, 0.961),
    "Regressions_e": (0.995, 1.000),
    "Regressions_u": (0.995, 1.000),
    "Regressions_g": (0.967, 0.945),
    "Moons_e": (1.000, 0.973),
    "Moons_u": (0.988, 0.993),
    "Moons_g": (0.993, 0.813),
}
CLEARANCE = 0.08  # A random outlier is redrawn if it falls this close to the normal points.


def disc(rng, count, centre, radius):
    angles, radii = rng.uniform(0, 2 * np.pi, count), radius * np.sqrt(rng.random(count))
    return centre + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def labelled(normal, outliers):
    points = np.vstack([*normal, outliers])
    return points, np.arange(len(points)) >= len(points) - len(outliers)


def examples(rng):
    """A local outlier is as far from the dense group as sparse points are from one another."""
    dense = disc(rng, 898, (0, 0), 1)
    return {
        "Example_l": labelled([dense, disc(rng, 200, (9, 0), 4)], [(1.5, 0), (2, 8)]),
        "Example_c": labelled(
            [disc(rng, 96, (0, 0), 1), disc(rng, 96, (4, 0), 1)], disc(rng, 8, (2, 3), 0.2)
        ),
        "Example_n": labelled([dense, disc(rng, 200, (5.4, 0), 4)], [(-1.5, 0), (0, 8)]),
    }


def family(rng, name, outliers):
    """Two shapes of 100 points in about the unit square: evenly spaced, uniform or Gaussian."""
    shape, spacing = name.split("_")
    parts = []
    for side in (0, 1):
        if shape == "Groups":
            grid = np.indices((10, 10)).reshape(2, -1).T / 9 - 0.5
            offsets = {
                "e": grid,
                "u": rng.random((100, 2)) - 0.5,
                "g": rng.normal(0, 0.25, (100, 2)),
            }
            parts.append(0.25 + 0.5 * side + 0.3 * offsets[spacing])
            continue
        along = np.linspace(0, 1, 100) if spacing == "e" else rng.random(100)
        noise = {
            "e": 0,
            "u": rng.uniform(-0.02, 0.02, (100, 2)),
            "g": rng.normal(0, 0.02, (100, 2)),
        }
        if shape == "Regressions":
            curve = np.c_[along, 0.1 + 0.4 * side + 0.4 * along]
        else:
            arc = np.c_[np.cos(np.pi * along), np.sin(np.pi * along)] / 3
            curve = np.subtract((2 / 3, 0.58), arc) if side else np.add((1 / 3, 0.42), arc)
        parts.append(curve + noise[spacing])
    candidates = rng.random((1000, 2))
    clear = cdist(candidates, np.vstack(parts)).min(axis=1) > CLEARANCE
    return labelled(parts, candidates[clear][:outliers])


def main():
    groups = {name: [data] for name, data in examples(np.random.default_rng(0)).items()}
    for name in PUBLISHED:
        draws = [(seed, outliers) for seed in range(3) for outliers in (6, 10, 14)]
        groups[name] = [family(np.random.default_rng(draw), name, draw[1]) for draw in draws]
    rows = []
    for name, sets in groups.items():
        runs = [tuned_scores(*data) | default_scores(*data) for data in sets]
        means = [np.mean([run[method] for run in runs], axis=0) for method in runs[0]]
        published = " / ".join(f"{auc:.3f}" for auc in PUBLISHED.get(name, (1, 1)))
        rows.append(
            [name, published, *(f"{auc:.3f}, {precision:.2f}" for auc, precision, _ in means)]
        )
    header = ["Set", "Published AUC, CCOD / PCOD", *runs[0]]
    print_table("Second paper, synthetic sets: AUC, precision", header, rows)
