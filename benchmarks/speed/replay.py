"""`tailchain replay`, refits included, beside River's Half-Space Trees: from CSV to CSV."""

import io
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.papers.common import SHARED
from benchmarks.speed.plant import frame, healthy
from benchmarks.tables import print_table
from tailchain.cli.main import app
from tests.service import clean_env

USUAL_ROWS = 50_000
REAL = [SHARED / "data" / "smd" / f"machine-2-1_{part}.csv.gz" for part in ("train", "test")]


def timed_command(*arguments):
    started = time.perf_counter()
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, env=clean_env(), capture_output=True, text=True, check=True)
    return time.perf_counter() - started, done.stdout


def timed_in_process(arguments):
    started = time.perf_counter()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        app(arguments, standalone_mode=False)
    return time.perf_counter() - started


def recordings(scales):
    for scale in scales:
        yield "Made-up", healthy(int(USUAL_ROWS * scale), 4)
    if all(path.exists() for path in REAL):
        parts = [pl.read_csv(path, infer_schema_length=None) for path in REAL]
        parts = [part.drop("timestamp", "anomaly").to_numpy() for part in parts]
        yield "SMD", np.concatenate(parts)


def measure(folder, name, table):
    source, target = str(folder / "readings.csv"), str(folder / "results.csv")
    frame(table, 1_800_000_000).write_csv(source, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    arguments = ["replay", source, "--out", target]
    ours = min(timed_in_process(arguments) for _ in range(2))
    our_command, _ = timed_command("tailchain", *arguments)
    fits = pl.read_csv(target, infer_schema_length=1000)["model_version"].max()
    their_command, printed = timed_command("benchmarks.speed.river_replay", source, target)
    theirs, (rows, sensors) = float(printed), table.shape
    return (
        *(f"{name} {rows:,} × {sensors}", fits),
        *(f"{rows / ours:,.0f}", f"{rows / theirs:,.0f}", f"{theirs / ours:.1f}x"),
        *(f"{our_command:.1f}, {their_command:.1f}", f"{their_command / our_command:.1f}x"),
    )


def main(options):
    header = ["File", "Fits", "Tailchain, rows/s", "River, rows/s", "Ratio"]
    header += ["With start-up, s, each", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (measure(Path(folder), *recording) for recording in recordings(options.scales))
        print_table("Replay", header, rows)
