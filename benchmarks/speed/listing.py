"""`/metrics` and the fleet page's listing, and how long a reading waits meanwhile."""

import itertools
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.speed.plant import commission, copy_asset, healthy, json_values, post_reading
from benchmarks.tables import print_table
from tests.service import running_service

USUAL_ASSETS, ROUNDS = 2000, 3
HISTORY_ROWS = 100  # neither route reads the window or the model, so these can be small


def fetch(service, path):
    started = time.perf_counter()
    size = len(service.http.get(path).raise_for_status().content)
    return time.perf_counter() - started, size


def measure(service, sizes):
    now = int(time.time())
    readings = zip(itertools.count(now), itertools.cycle(json_values(healthy(5000, 5))))
    commission(service, "original", HISTORY_ROWS, now)
    post_reading(service, "original", *next(readings))
    commission(service, "watched", 50_000, now)
    post_reading(service, "watched", *next(readings))
    for made, assets in itertools.pairwise([2, *sizes]):
        with service.redis() as redis:
            copy_asset(redis, "original", [f"unit-{number}" for number in range(made, assets)])
        for path in ("/metrics", "/v1/assets"):
            with ThreadPoolExecutor(1) as thread:
                fetches, waits = [thread.submit(fetch, service, path) for _ in range(ROUNDS)], []
                while not fetches[-1].done():
                    waits.append(1000 * post_reading(service, "watched", *next(readings)))
                    time.sleep(0.01)
            seconds, size = np.median([each.result() for each in fetches], axis=0)
            yield (
                *(f"`{path}`", f"{assets:,}", f"{seconds:.2f}", f"{size / 1e6:.1f}"),
                f"{np.median(waits):.0f}, {max(waits):.0f}",
            )


def main(options):
    sizes = [int(USUAL_ASSETS * scale) for scale in options.scales]
    header = ["Route", "Assets", "Seconds", "MB", "A reading meanwhile, ms: median, longest"]
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(folder, env={"TAILCHAIN_MAX_ASSETS": str(max(sizes))}) as service,
    ):
        print_table("Metrics and the fleet listing", header, measure(service, sizes))
