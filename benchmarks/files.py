"""Time and peak memory of `tailchain send --history`, by the size of the file."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.tables import print_table
from tests.service import clean_env, running_service

SENSORS = 20
BLOCK = 50_000


def write_history(path, rows):
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, BLOCK):
            seconds = 1_700_000_000 + np.arange(start, min(start + BLOCK, rows))
            values = pl.DataFrame(random.normal(50, 5, (len(seconds), SENSORS)).round(4))
            frame = values.select(pl.from_epoch(pl.Series("timestamp", seconds)), pl.all())
            frame.write_csv(file, include_header=not start, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000


def measure(service, path, rows):
    write_history(path, rows)
    command = [sys.executable, "-m", "tailchain", "send", path, "--history", "--asset", str(rows)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started = time.perf_counter()
    process = subprocess.Popen(command, env=clean_env(TAILCHAIN_URL=service.url), **quiet)
    _, failed, usage = os.wait4(process.pid, 0)
    assert not failed, "send failed"
    figures = [rows, path.stat().st_size / 1e6, time.perf_counter() - started]
    figures.append(usage.ru_maxrss / 1000)
    figures += [peak_megabytes(service.pids(role)[0]) for role in ("API", "worker", "Redis")]
    return [f"{figure:,.0f}" for figure in figures]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[50_000, 500_000, 5_000_000])
    sizes = parser.parse_args().rows
    header = [f"Rows × {SENSORS} sensors", "CSV, MB", "Seconds"]
    header += ["Peak MB: send", "API", "worker", "Redis"]
    with tempfile.TemporaryDirectory() as folder, running_service(folder) as service:
        path = Path(folder) / "history.csv"
        print_table("Loading a history", header, (measure(service, path, rows) for rows in sizes))


if __name__ == "__main__":
    main()
