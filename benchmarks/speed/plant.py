"""Made-up machines, and fleets of copies of them."""

import json
import os
import time

import numpy as np
import polars as pl

from tailchain.store.redis import keys
from tests.service import eventually

SEED = int(os.environ.get("BENCH_SEED", "0"))
SENSORS = 16
NAMES = tuple(f"sensor_{number}" for number in range(SENSORS))
JSON = {"content-type": "application/json"}
_ROWS_A_REQUEST, _COPIES_AT_ONCE = 50_000, 20


def healthy(count, seed):
    """Sensors that follow four hidden loads, each with noise of its own."""
    mixing = np.random.default_rng(SEED).normal(size=(4, SENSORS))
    random = np.random.default_rng([seed, SEED])
    loads, noise = random.normal(size=(count, 4)), random.normal(size=(count, SENSORS))
    return (50 + loads @ mixing + 0.3 * noise).round(3)


def by_name(table):
    return [dict(zip(NAMES, row, strict=True)) for row in table.tolist()]


def json_values(table):
    return [json.dumps(row, separators=",:") for row in by_name(table)]


def frame(table, start, period=1):
    """With a column of times."""
    names = [f"sensor_{number}" for number in range(table.shape[1])]
    times = pl.from_epoch(pl.Series("timestamp", start + period * np.arange(len(table))))
    return pl.DataFrame(table, names, orient="row").select(times, pl.all())


def commission(service, asset, rows, end, period=1):
    """Load a history that stops just before `end`, and wait for its model."""
    for part in frame(healthy(rows, 1), end - rows * period, period).iter_slices(_ROWS_A_REQUEST):
        csv = {"content": part.write_csv(), "headers": {"content-type": "text/csv"}}
        service.http.post(f"/v1/assets/{asset}/history", **csv).raise_for_status()
        service.wait_for_model(asset)


def post_reading(service, asset, second, values):
    """The seconds that it took."""
    started, body = time.perf_counter(), f'{{"timestamp":{second},"values":{values}}}'
    reply = service.http.post(f"/v1/assets/{asset}/readings", content=body, headers=JSON)
    assert reply.json()["status"] == "scored", reply.text
    return time.perf_counter() - started


def copy_asset(redis, original, names):
    """Inside Redis: sending each asset days of readings would take hours."""
    source, copying = keys.of(original), redis.pipeline()
    for count, name in enumerate(names, 1):
        for part in ("record", "recent", "window"):
            copying.copy(getattr(source, part), getattr(keys.of(name), part))
        copying.sadd(keys.ASSETS, name)
        if count % _COPIES_AT_ONCE == 0:  # or Redis would answer nobody for seconds
            copying.execute()
    copying.execute()


def rewrite_log(redis):
    """Have Redis rewrite its log, and wait. A copy is not written out in full until then."""

    def idle():
        return not redis.info("persistence")["aof_rewrite_in_progress"]

    eventually(idle, 600)
    redis.bgrewriteaof()
    eventually(idle, 600)
