"""A plant's export through `tailchain replay`, beside River, and through `tailchain advise`.

Ten times the usual size takes ten minutes, so it is run apart: python -m benchmarks.speed.offline
"""

import tempfile
from pathlib import Path

import polars as pl

from benchmarks.plant_export import SENSORS, export
from benchmarks.speed import summary
from benchmarks.speed.replay import HEADER, both_commands, row, saved, timed_command
from benchmarks.tables import print_table

REPLAYED_ASSETS, ADVISED_ASSETS, DAYS = 100, 200, 30
PATTERN = "--tag-pattern", "{asset}.{sensor}"


def replayed(folder, scale):
    assets = int(REPLAYED_ASSETS * scale)
    table = export(assets, DAYS)
    # One model over all the machines' rows costs River what one for each would.
    stacked = pl.concat(
        table.select("time", **{sensor: f"WT{asset:03}.{sensor}" for sensor in SENSORS})
        for asset in range(1, assets + 1)
    )
    size = f"{assets:,} assets × {len(table):,} × {len(SENSORS)}"
    return row("`replay`, a plant", size, scale, *both_commands(folder, table, stacked, *PATTERN))


def advised(folder, scale):
    assets = int(ADVISED_ASSETS * scale)
    source = saved(export(assets, DAYS), folder / "plant.csv")
    seconds, cores = timed_command("tailchain", "advise", source, *PATTERN)
    each = summary.state("`advise`, for each asset", "1 s", scale, f"{seconds / assets:.2f} s")
    return f"{assets:,}", f"{seconds:.1f}", f"{cores:.1f}", each


def print_tables(scales):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table("Replay of a plant", HEADER, (replayed(folder, each) for each in scales))
        header = ["Assets", "Seconds", "Cores busy", "For each"]
        print_table("Advice on a plant", header, (advised(folder, each) for each in scales))


def main(options):
    print_tables([scale for scale in options.scales if scale <= 1])


if __name__ == "__main__":
    print_tables([10])
