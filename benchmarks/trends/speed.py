"""The trends' routes and screens, in a fleet of 2,000 assets that are all one group."""

import tempfile
import time

import numpy as np

from benchmarks.speed.plant import copy_asset
from benchmarks.tables import print_table
from tailchain.store.redis import keys
from tests.service import eventually, running_service

ASSETS, SENSORS, DAYS, ROUNDS = 2000, 16, 731, 5
SETTINGS = '[groups.all]\nassets = ["*"]\nfrozen = true\nlimits = { s1 = 12 }'
PATHS = (
    *("/v1/assets/original/trends", "/v1/assets/original/outlook", "/page/assets/original/trends"),
    *("/v1/groups/all/comparison", "/v1/assets", "/metrics"),
)


def two_years(service):
    """Hourly, with a month of history, and a quarter of the sensors wearing."""
    random, hours = np.random.default_rng(0), 24 * DAYS
    values = random.normal(size=(hours, 3)) @ random.normal(size=(3, SENSORS))
    values += random.normal(0, 0.1, values.shape)
    values[:, 1:5] += np.linspace(-1, 1, hours).clip(0)[:, None] * 5
    times = (int(time.time()) - 3600 * np.arange(hours)[::-1]).tolist()
    rows = [
        {"timestamp": moment, "values": {f"s{at}": each for at, each in enumerate(row)}}
        for moment, row in zip(times, values.tolist(), strict=True)
    ]
    service.http.post("/v1/assets/original/history", json=rows[:720]).raise_for_status()
    service.wait_for_model("original")
    for start in range(720, hours, 2000):
        reply = service.http.post("/v1/assets/original/readings", json=rows[start : start + 2000])
        reply.raise_for_status()
    service.http.get(PATHS[1])
    eventually(lambda: service.status("original")["trend"]["worsening"], 120)


def screens():
    def timed(path):
        started = time.perf_counter()
        service.http.get(path).raise_for_status()
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as folder, running_service(folder, toml=SETTINGS) as service:
        two_years(service)
        with service.redis() as redis:
            stored = redis.memory_usage(keys.of("original").window, samples=0)
            copy_asset(redis, "original", ["small"])  # No fleet-wide route reads these.
            redis.ltrim(keys.of("small").recent, -2, -1)
            redis.unlink(keys.of("small").window)
            redis.hdel(keys.of("small").record, "model")
            copy_asset(redis, "small", [f"unit-{number}" for number in range(ASSETS - 2)])
        print_table(
            f"{ASSETS:,} assets of {SENSORS} sensors; a window with two years is {stored:,} bytes",
            ["Route", f"Seconds, median of {ROUNDS}"],
            ((f"`{path}`", np.median([timed(path) for _ in range(ROUNDS)])) for path in PATHS),
        )
