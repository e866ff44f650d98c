"""The long fault run, which fails on any harm: `python -m benchmarks.faults [SEED [COUNT]]`."""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.tables import print_table
from tests.faults.harness import run_faults

FAULTS = Counter(
    kill_api=40, kill_worker=12, kill_redis=50, kill_serve=3,
    lose_replies=60, fill_redis=27, pause_worker=8,
)  # fmt: skip


def main():
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    count = int(sys.argv[2]) if len(sys.argv) > 2 else FAULTS.total()
    faults = random.Random(seed).sample(list(FAULTS.elements()), count)
    with tempfile.TemporaryDirectory() as folder:
        figures, wrong = run_faults(Path(folder), faults, seed, workers=2)
    counts = Counter(faults) | Counter(figures)
    print_table(f"Faults, seed {seed}", ["What", "Count"], counts.items())
    print_table("Outcome", ["What", "Count"], wrong.items())
    sys.exit(any(wrong.values()))


if __name__ == "__main__":
    main()
