"""Both papers' experiments, beside their published figures: `python -m benchmarks.papers`.

Name sections to run only those, as in `python -m benchmarks.papers synthetic scale`.
"""

import sys

from threadpoolctl import threadpool_limits

from benchmarks.papers import chain_sets, distance_sets, monte_carlo, scale, synthetic

SECTIONS = {
    "monte-carlo": monte_carlo.main,
    "distance-sets": distance_sets.main,
    "synthetic": synthetic.main,
    "chain-sets": chain_sets.main,
    "scale": scale.main,
}


def main(names=()):
    unknown = set(names) - set(SECTIONS)
    if unknown:
        sys.exit(f"no section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    with threadpool_limits(1):
        for name in names or SECTIONS:
            SECTIONS[name]()
