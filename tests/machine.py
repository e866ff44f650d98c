"""A made-up machine for service tests: four sensors that follow one load."""

import time

import numpy as np

START = 1_800_000_000  # seconds since 1970
SENSORS = ("flow", "pressure", "current", "vibration")


def table(count, first=0, **shifts):
    """Readings `first` onwards, always the same. A shift is in multiples of a sensor's noise."""
    noise = np.random.default_rng(7).normal(size=(first + count, 1 + len(SENSORS)))[first:]
    moved = np.array([shifts.get(sensor, 0) for sensor in SENSORS])
    return 10 + noise[:, :1] + 0.2 * (noise[:, 1:] + moved)


def season(days=100):
    """Ten-minute readings: a brief fault on day 40, one that returns on day 50, and a slight change
    that lasts from day 60."""
    day = np.arange(days * 144) / 144
    values = table(len(day))
    values[(day >= 40) & (day < 40.2), 3] += 5
    values[(day >= 50) & (day < 51) & (day % 0.25 < 0.05), 2] += 5
    values[day >= 60, 0] += 0.5
    return 600 * np.arange(len(day)), values


def rows(count, first=0, start=START, **shifts):
    return [
        {"timestamp": start + first + row, "values": dict(zip(SENSORS, values, strict=True))}
        for row, values in enumerate(table(count, first, **shifts).tolist())
    ]


class Machine:
    """Posts one asset's readings in order. Its clock is ahead of ours, so none is a backlog."""

    def __init__(self, service, name):
        self.service, self.name, self.sent = service, name, 0
        self.path = f"/v1/assets/{name}"
        self.start = int(time.time())

    def next_rows(self, count, **shifts):
        self.sent += count
        return rows(count, self.sent - count, self.start, **shifts)

    def commission(self, count=1500):
        self.request("POST", "/history?advise=false", json=self.next_rows(count))
        self.service.wait_for_model(self.name)
        return self

    def run(self, count, **shifts):
        return self.request("POST", "/readings", json=self.next_rows(count, **shifts))

    def recover(self):
        """Healthy running for as long as it takes every episode to close."""
        for _ in range(5):
            self.run(9000)
        assert self.get()["episode"] is None

    def act(self, action, **details):
        return self.request("POST", "/actions", json={"action": action, **details})

    def get(self, path=""):
        return self.request("GET", path)

    def request(self, method, path, **options):
        reply = self.service.http.request(method, self.path + path, **options)
        assert reply.is_success, reply.text
        return reply.json()
