"""From one export of a whole plant to a scoring model for each asset, in two commands."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.plant import SEED
from benchmarks.tables import print_table
from tests.service import clean_env, running_service

SENSORS = ("P_avg", "Ws_avg", "Rs_avg", "Gb_temp", "Gen_temp", "Pitch", "Ot_avg")
PERIOD_SECONDS = 600


def export(assets, days):
    """A column for each tag. An asset's sensors follow one load."""
    random, rows = np.random.default_rng(SEED), days * 86400 // PERIOD_SECONDS
    columns = {"time": pl.from_epoch(pl.Series(1_700_000_000 + PERIOD_SECONDS * np.arange(rows)))}
    for asset in range(1, assets + 1):
        load = random.normal(50, 10, rows)
        for sensor in SENSORS:
            values = load * random.uniform(0.5, 2) + random.normal(0, 2, rows)
            columns[f"WT{asset:03}.{sensor}"] = values.round(2)
    return pl.DataFrame(columns)


def measure(folder, shape, frame):
    path = folder / "plant.csv"
    frame.write_csv(path)
    started = time.perf_counter()
    with running_service(folder / shape) as service:
        serving = time.perf_counter()
        command = [sys.executable, "-m", "tailchain", "send", path, "--history"]
        command += ["--tag-pattern", "{asset}.{sensor}"]
        subprocess.run(
            command, env=clean_env(TAILCHAIN_URL=service.url), check=True, capture_output=True
        )
        sent = time.perf_counter()
        reading = {"values": dict.fromkeys(SENSORS, 50)}
        results = [
            service.http.post(f"/v1/assets/{status['asset']}/score", json=reading).json()
            for status in service.http.get("/v1/assets").json()
        ]
    scoring = sum(result["status"] == "scored" for result in results)
    figures = (path.stat().st_size / 1e6, serving - started, sent - serving, scoring)
    return [shape, *(f"{figure:,.0f}" for figure in figures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, default=200)
    parser.add_argument("--days", type=int, default=30)
    options = parser.parse_args()
    wide = export(options.assets, options.days)
    shapes = {"wide": wide, "long": wide.unpivot(index="time", variable_name="tag")}
    header = ["Shape", "CSV, MB", "`serve`, s", "`send`, s", "Assets scoring"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (measure(Path(folder), *each) for each in shapes.items())
        print_table(f"{options.assets} assets, {options.days} days", header, rows)


if __name__ == "__main__":
    main()
