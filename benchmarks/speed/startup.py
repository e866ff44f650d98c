"""Time until `serve` is ready and `--help` has printed, once the kernels are compiled."""

import itertools
import tempfile
import time

import numpy as np

from benchmarks.speed.plant import (
    commission,
    copy_asset,
    healthy,
    json_values,
    post_reading,
    rewrite_log,
)
from benchmarks.tables import print_table
from tests.service import running_service, tailchain

USUAL_ASSETS, HISTORY_ROWS, ROUNDS = 200, 2048, 3


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(service, sizes):
    now = int(time.time())
    readings = zip(itertools.count(now), json_values(healthy(100, 6)))

    def restart():
        service.stop()
        return seconds(service.start), 1000 * post_reading(service, "original", *next(readings))

    commission(service, "original", HISTORY_ROWS, now)
    for made, assets in itertools.pairwise([1, *sizes]):
        with service.redis() as redis:
            copy_asset(redis, "original", [f"unit-{number}" for number in range(made, assets)])
            rewrite_log(redis)
        ready, first = np.median([restart() for _ in range(ROUNDS)], axis=0)
        yield f"`serve`, with {assets:,} assets stored", f"{ready:.2f}", f"{first:.0f}"
    service.stop()
    helps = [seconds(lambda: tailchain("--help").check_returncode()) for _ in range(ROUNDS)]
    yield "`--help`", f"{np.median(helps):.2f}", ""


def main(options):
    sizes = [int(USUAL_ASSETS * scale) for scale in options.scales]
    with tempfile.TemporaryDirectory() as folder, running_service(folder) as service:
        header = ["Command", "Seconds", "First scored reply, ms"]
        print_table("Start-up", header, measure(service, sizes))
