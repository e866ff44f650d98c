"""Years of one machine, a plant's export, `Monitor.run` and `advise`, beside River where it can."""

import resource
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.papers.common import SHARED
from benchmarks.plant_export import SENSORS, export
from benchmarks.speed.plant import frame, healthy
from benchmarks.speed.replay import USUAL_ROWS, timed_command
from benchmarks.tables import print_table
from tailchain import Monitor

TURBINE = SHARED / "data" / "plants" / "wind" / "R80790.parquet"
USUAL_ASSETS, DAYS = 100, 30
RIVER = "benchmarks.speed.river_replay"


def measured(*arguments):
    """A command's seconds by the clock and of processor time, and what it printed."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, printed = timed_command(*map(str, arguments))
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, printed


def row(work, ours, theirs=None):
    figures = [f"{each:.1f}" for each in (*ours[:2], *(theirs or ())[:2])]
    ratios = [f"{theirs[at] / ours[at]:.1f}x" for at in (0, 1)] if theirs else ["-"] * 4
    return work, *figures, *ratios


def saved(table, path):
    table.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return path


def one_machine(folder, name, table):
    source, target = saved(table, folder / "machine.csv"), folder / "results.csv"
    river = measured(RIVER, source, target)
    yield row(f"`replay`, {name}", measured("tailchain", "replay", source, "--out", target), river)

    Monitor().run(table.head(2000))  # Neither side's imports count here.
    started = time.perf_counter(), time.process_time()
    Monitor().run(table)
    ours = time.perf_counter() - started[0], time.process_time() - started[1]
    loop = float(river[2])
    yield row(f"`Monitor.run`, {name}", ours, (loop, loop * river[1] / river[0]))
    yield row(f"`advise`, {name}", measured("tailchain", "advise", source))


def plant(folder, assets):
    table, target = export(assets, DAYS), folder / "results.csv"
    source, name = saved(table, folder / "plant.csv"), f"{assets} assets × {len(table):,} × 7"
    options = (source, "--tag-pattern", "{asset}.{sensor}")
    # One model over all the machines' rows costs River what one for each would.
    stacked = pl.concat(
        table.select("time", **{sensor: f"WT{asset:03}.{sensor}" for sensor in SENSORS})
        for asset in range(1, assets + 1)
    )
    river = measured(RIVER, saved(stacked, folder / "stacked.csv"), target)
    yield row(
        f"`replay`, {name}", measured("tailchain", "replay", *options, "--out", target), river
    )
    yield row(f"`advise`, {name}", measured("tailchain", "advise", *options))


def rows(folder, scales):
    for scale in scales:
        table = frame(healthy(int(USUAL_ROWS * scale), 5), 1_800_000_000)
        yield from one_machine(folder, f"{len(table):,} × {table.width - 1}", table)
    if TURBINE.exists():
        table = pl.read_parquet(TURBINE).drop("anomaly").drop_nulls()  # River takes no gaps
        yield from one_machine(folder, "a turbine's two years", table)
    for scale in scales:
        yield from plant(folder, int(USUAL_ASSETS * scale))


def main(options):
    header = ["Work", "Tailchain, s", "of processor", "River, s", "of processor"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Files", [*header, "Ratio", "By processor"], rows(Path(folder), options.scales))
