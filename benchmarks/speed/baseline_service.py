"""What a good engineer would assemble in a day: FastAPI, pydantic, faiss, SciPy and Redis.

It scores against a window of the same size as Tailchain's and makes one synced write for each
request. It has no refits, alarms, explanations or resend detection to pay for.
"""

import os
from collections import defaultdict
from contextlib import asynccontextmanager
from datetime import datetime

import faiss
import numpy as np
from fastapi import FastAPI, Request
from line_protocol_parser import parse_line
from pydantic import BaseModel
from redis.asyncio import Redis
from scipy import stats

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
    writes = app.state.redis.pipeline(transaction=False)
    for asset, rows in by_asset.items():
        score(writes, asset, rows)
    await writes.execute()
