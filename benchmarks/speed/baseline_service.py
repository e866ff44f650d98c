"""What a good engineer would assemble in a day: FastAPI, pydantic, faiss, SciPy and Redis.

It scores against a window of the same size as Tailchain's and makes one synced write for each
request. It has no refits, alarms, explanations or resend detection to pay for.
"""

import copy
import os
from collections import defaultdict
from contextlib import asynccontextmanager
from datetime import datetime

import cramjam
import faiss
import numpy as np
from fastapi import FastAPI, Request
from line_protocol_parser import parse_line
from pydantic import BaseModel
from redis.asyncio import Redis
from scipy import stats

from tests.ingest.samples import write_request

WINDOW_ROWS = 2048
K = 5


class Reading(BaseModel):
    timestamp: datetime
    values: dict[str, float]


class Result(BaseModel):
    timestamp: datetime
    status: str
    distance: float
    p_value: float
    alarm: bool


class Detector:
    def __init__(self, history):
        self.sensors = list(history[0])
        window = self.table(history[-WINDOW_ROWS:])
        self.mean, self.spread = window.mean(axis=0), window.std(axis=0)
        self.index = faiss.IndexFlatL2(len(self.sensors))
        self.index.add((window - self.mean) / self.spread)
        self.tail = stats.lognorm(*stats.lognorm.fit(self.distances(window, K + 1), floc=0))

    def copy(self):
        twin = copy.copy(self)
        twin.index = faiss.clone_index(self.index)
        return twin

    def table(self, rows):
        return np.array([[row[name] for name in self.sensors] for row in rows], np.float32)

    def distances(self, table, k):
        return np.sqrt(self.index.search((table - self.mean) / self.spread, k)[0][:, -1])


detectors = {}


@asynccontextmanager
async def lifespan(app):
    faiss.omp_set_num_threads(1)
    async with Redis.from_url(os.environ["REDIS_URL"], max_connections=1000) as app.state.redis:
        yield


app = FastAPI(lifespan=lifespan)


def score(redis, asset, rows):
    """Gives the write, which has yet to be awaited, and the scores."""
    detector = detectors[asset]
    table = detector.table(rows)
    distances = detector.distances(table, K)
    p_values = detector.tail.sf(distances)
    entry = {"values": table.tobytes(), "p_values": p_values.tobytes()}
    write = redis.xadd(asset, entry, maxlen=max(WINDOW_ROWS // len(rows), 1))
    return write, distances.tolist(), p_values.tolist()


@app.post("/v1/assets/{asset}/history")
async def history(asset: str, readings: list[Reading]) -> None:
    detectors[asset] = Detector([reading.values for reading in readings])


@app.post("/copies/{asset}")
async def copies(asset: str, names: list[str]) -> None:
    detectors.update((name, detectors[asset].copy()) for name in names)


@app.post("/v1/assets/{asset}/readings")
async def readings(asset: str, body: Reading | list[Reading]) -> Result | list[Result]:
    batch = body if isinstance(body, list) else [body]
    write, *scores = score(app.state.redis, asset, [reading.values for reading in batch])
    await write
    results = [
        Result(
            timestamp=each.timestamp, status="scored", distance=distance, p_value=p, alarm=p < 1e-6
        )
        for each, distance, p in zip(batch, *scores, strict=True)
    ]
    return results if isinstance(body, list) else results[0]


@app.post("/write", status_code=204)
async def write(request: Request) -> None:
    by_asset = defaultdict(list)
    for line in map(parse_line, (await request.body()).splitlines()):
        by_asset[line["tags"]["asset"]].append(line["fields"])
    await score_all(by_asset)


@app.post("/api/v1/write", status_code=204)
async def remote_write(request: Request) -> None:
    """It takes each reading to be whole within its request."""
    message = bytes(cramjam.snappy.decompress_raw(await request.body()))
    by_asset = defaultdict(lambda: defaultdict(dict))
    for series in write_request().FromString(message).timeseries:
        labels = {label.name: label.value for label in series.labels}
        by_time, sensor = by_asset[labels[b"asset"].decode()], labels[b"__name__"].decode()
        for sample in series.samples:
            by_time[sample.timestamp][sensor] = sample.value
    await score_all({asset: list(by_time.values()) for asset, by_time in by_asset.items()})


async def score_all(by_asset):
    writes = app.state.redis.pipeline(transaction=False)
    for asset, rows in by_asset.items():
        score(writes, asset, rows)
    await writes.execute()
