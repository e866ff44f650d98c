"""`/metrics` and what each screen reads, and how long a reading waits meanwhile."""

import itertools
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.speed import summary
from benchmarks.speed.plant import commission, copy_asset, frame, healthy, json_values, post_reading
from benchmarks.tables import print_table
from tests.service import running_service, tailchain

USUAL_ASSETS, ROUNDS = 2000, 3
HISTORY_ROWS, PERIOD = 60 * 144, 600  # two months
# A small window, so that ten times the usual fleet fits in memory. No fleet-wide route reads it.
SETTINGS = '[groups.units]\nassets = ["original", "unit-*"]\nwindow_rows = 256\n'
PATHS = {
    "/metrics": "`/metrics`",
    "/v1/assets": "The fleet's list",
    "/v1/morning": "The morning's list",
    "/v1/groups/units/comparison": "The comparison",
    "/v1/assets/original/trends": "One asset's trends",
}


def fetch(service, path):
    started = time.perf_counter()
    size = len(service.http.get(path).raise_for_status().content)
    return time.perf_counter() - started, size


def measure(service, sizes):
    now = int(time.time())
    readings = zip(itertools.count(now), itertools.cycle(json_values(healthy(5000, 5))))
    commission(service, "original", HISTORY_ROWS, now, PERIOD)
    post_reading(service, "original", *next(readings))
    commission(service, "watched", 50_000, now)
    post_reading(service, "watched", *next(readings))
    for made, assets in itertools.pairwise([2, *sizes]):
        with service.redis() as redis:
            copy_asset(redis, "original", [f"unit-{number}" for number in range(made, assets)])
        for path, title in PATHS.items():
            with ThreadPoolExecutor(1) as thread:
                fetches, waits = [thread.submit(fetch, service, path) for _ in range(ROUNDS)], []
                while not fetches[-1].done():
                    waits.append(1000 * post_reading(service, "watched", *next(readings)))
                    time.sleep(0.01)
            seconds, size = np.median([each.result() for each in fetches], axis=0)
            work = f"{title}, {USUAL_ASSETS:,} assets"
            summary.state(work, "under 1 s", assets / USUAL_ASSETS, f"{seconds:.2f} s")
            yield (
                *(f"`{path}`", f"{assets:,}", f"{seconds:.2f}", f"{size / 1e6:.1f}"),
                f"{np.median(waits):.0f}, {max(waits):.0f}",
            )
    yield "`advise`, one asset's file", 1, f"{advise(service.folder, now):.2f}", "", ""


def advise(folder, now):
    """The seconds that the whole command takes."""
    frame(healthy(HISTORY_ROWS, 1), now, PERIOD).write_csv(folder / "history.csv")
    started = time.perf_counter()
    tailchain("advise", folder / "history.csv").check_returncode()
    return time.perf_counter() - started


def main(options):
    sizes = [int(USUAL_ASSETS * scale) for scale in options.scales]
    header = ["Route", "Assets", "Seconds", "MB", "A reading meanwhile, ms: median, longest"]
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(folder, toml=f"max_assets = {max(sizes)}\n{SETTINGS}") as service,
    ):
        print_table("Metrics and screens", header, measure(service, sizes))
