"""Both papers' experiments, beside their published figures: `python -m benchmarks.papers`.

Name sections to run only those, as in `python -m benchmarks.papers synthetic scale`.
"""

import importlib
import sys

from threadpoolctl import threadpool_limits

SECTIONS = ("monte_carlo", "distance_sets", "synthetic", "chain_sets", "scale")


def main(names=()):
    unknown = set(names) - set(SECTIONS)
    if unknown:
        sys.exit(f"no section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    for name in names or SECTIONS:
        section = importlib.import_module(f"{__name__}.{name}")
        with threadpool_limits(1):
            section.main()
