"""Clients that keep working through every fault, and remember what was acknowledged."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from tests.machine import SENSORS

_PATIENCE_SECONDS = 240
_HEALTHY, _FAULTY = 300, 40  # readings in each cycle of a machine that keeps failing


class Client:
    """Repeats `turn` on a thread, and resends whatever gets a 503 or no reply."""

    pause_seconds = 0.1

    def __init__(self, url, asset, seed):
        self.asset, self.random = asset, random.Random(seed)
        self.turns = self.resends = 0
        self._url, self._stopping = url, threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(1)
        self._running = self._pool.submit(self._run)
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._pool.shutdown()
        self._running.result()

    def passed(self, turns):
        if self._running.done():
            self._running.result()
        return self.turns > turns

    def post(self, route, body, **headers):
        # Changing connections now and then spreads one asset over the API's processes.
        headers["connection"] = self.random.choice(["close", "keep-alive", "keep-alive"])
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < give_up:
            try:
                reply = self._http.post(route, json=body, headers=headers)
            except httpx.TransportError:
                pass
            else:
                if reply.status_code != 503:
                    return reply.raise_for_status().json()
                assert reply.headers["retry-after"]
            self.resends += 1
            time.sleep(0.1)
        raise TimeoutError(f"{self.asset} has had no answer for {_PATIENCE_SECONDS} s")

    def _run(self):
        with httpx.Client(base_url=f"{self._url}/v1/assets/{self.asset}", timeout=30) as self._http:
            while not self._stopping.wait(self.random.uniform(0, 2 * self.pause_seconds)):
                self.turn()
                self.turns += 1


class Sender(Client):
    """`vibration` gives the shift of the nth reading, in multiples of that sensor's noise."""

    def __init__(self, url, machine, seed, most_rows, vibration=lambda _: 0):
        super().__init__(url, machine.name, seed)
        self.rows, self.results = [], []
        self._first_time = machine.start + machine.sent
        self._most_rows, self._vibration = most_rows, vibration
        self._noise = np.random.default_rng(seed)

    def turn(self):
        numbers = len(self.rows) + np.arange(self.random.randint(1, self._most_rows))
        rows = [self._reading(number) for number in numbers.tolist()]
        self.results += self.post("/readings", rows)
        self.rows += rows

    def _reading(self, number):
        load, *noise = self._noise.normal(size=1 + len(SENSORS)).tolist()
        noise[-1] += self._vibration(number)
        values = {name: 10 + load + 0.2 * each for name, each in zip(SENSORS, noise, strict=True)}
        return {"timestamp": self._first_time + number, "values": values}


def now_and_then(number):
    return 25 * (number % (_HEALTHY + _FAULTY) >= _HEALTHY)


class Operator(Client):
    """Mutes an asset again and again, with each turn's number as the note."""

    pause_seconds = 0.25

    def turn(self):
        action = {"action": "mute", "seconds": 60, "note": str(self.turns)}
        self.post("/actions", action, **{"idempotency-key": str(self.turns)})
