"""PCOD's memory on a large table, and its speed beside LOF."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.neighbors import LocalOutlierFactor

from benchmarks.tables import print_table
from tailchain.detection.table.scan import ScanOptions, scan_table

# The scan has a process to itself. That is started from a small one, because a process begins with
# its parent's peak memory on record.
_SCAN = """
import numpy as np
from tailchain.detection.table.scan import ScanOptions, scan_table
scan_table(np.random.default_rng(0).normal(size=(50_000, 27)), ScanOptions())
"""
_MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-c", sys.argv[1]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_seconds(work):
    times = []
    for _ in range(4):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main():
    values = np.random.default_rng(0).normal(size=(10_000, 16))
    ours = best_seconds(lambda: scan_table(values, ScanOptions(k=20)))
    theirs = best_seconds(lambda: LocalOutlierFactor(20).fit_predict(values))
    command = [sys.executable, "-c", _MEASURE, _SCAN]
    peak = int(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    megabytes = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
    rows = [
        ["PCOD scan, 10,000 × 16, k = 20", f"{ours:.3f} s"],
        ["scikit-learn's LOF on the same", f"{theirs:.3f} s"],
        ["Ratio", f"{theirs / ours:.1f}x"],
        ["PCOD scan, 50,000 × 27: peak memory of the process", f"{megabytes:.0f} MB"],
    ]
    print_table("PCOD at scale: Gaussian rows, one thread", ["Measure", "Result"], rows)
