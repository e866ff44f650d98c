"""One machine through `tailchain replay` and `Monitor.run`, refits included, beside River."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.papers.common import SHARED
from benchmarks.speed import river_replay, summary
from benchmarks.speed.plant import frame, healthy
from benchmarks.tables import print_table
from tailchain import Monitor
from tests.service import clean_env

USUAL_ROWS, TARGET = 50_000, 2
TURBINE = SHARED / "data" / "plants" / "wind" / "R80790.parquet"
HEADER = ["Work", "Fits", "Tailchain, s", "Cores busy", "River, s", "Ratio"]


class Spent(NamedTuple):
    seconds: float
    cores: float


def timed(work):
    started, before = time.perf_counter(), sum(os.times()[:4])  # children included
    work()
    seconds = time.perf_counter() - started
    return Spent(seconds, (sum(os.times()[:4]) - before) / seconds)


def timed_command(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return timed(lambda: subprocess.run(command, env=clean_env(), capture_output=True, check=True))


def saved(table, path):
    table.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return path


def both_commands(folder, table, for_river, *options):
    """The number of fits, then what each side spent from a CSV file to a CSV file."""
    source, target = folder / "readings.csv", folder / "results.csv"
    theirs = timed_command(river_replay.__name__, saved(for_river, source), target)
    ours = timed_command("tailchain", "replay", saved(table, source), *options, "--out", target)
    models = pl.scan_csv(target, infer_schema=False).select(pl.col("^(asset|model_version)$"))
    return len(models.drop_nulls().unique().collect()), ours, theirs


def row(work, size, scale, fits, ours, theirs):
    ratio = summary.note(work, TARGET, scale, theirs.seconds / ours.seconds)
    figures = (f"{each:.1f}" for each in (*ours, theirs.seconds))
    return f"{work}: {size}", f"{fits:,}", *figures, ratio


def one_machine(folder, name, scale, table):
    size = f"{len(table):,} × {table.width - 1}"
    yield row(f"`replay`, {name}", size, scale, *both_commands(folder, table, table))

    # In memory, neither side's imports or files count.
    monitor, score = Monitor(), river_replay.scorer()
    readings = table.drop("timestamp").to_dicts()
    ours, theirs = timed(lambda: monitor.run(table)), timed(lambda: list(map(score, readings)))
    yield row(f"`Monitor.run`, {name}", size, scale, monitor.model.version, ours, theirs)


def rows(folder, scales):
    Monitor().run(frame(healthy(2000, 4), 1_800_000_000))  # compiles, if need be
    for scale in scales:
        table = frame(healthy(int(USUAL_ROWS * scale), 5), 1_800_000_000)
        yield from one_machine(folder, "one machine", scale, table)
    if TURBINE.exists():
        table = pl.read_parquet(TURBINE).drop("anomaly").drop_nulls()  # River takes no gaps
        yield from one_machine(folder, "a turbine's two years", 1, table)


def main(options):
    with tempfile.TemporaryDirectory() as folder:
        print_table("Replay", HEADER, rows(Path(folder), options.scales))
