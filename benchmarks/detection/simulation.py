"""Healthy machines with daily cycles, to count false episodes against the budget."""

import numpy as np
from scipy.signal import lfilter

from benchmarks.detection.data import Case
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.settings import MONTH_SECONDS

ASSETS, MONTHS = 25, 4  # each after a month of learning from a cold start


def healthy_months():
    for seed in range(ASSETS):
        random = np.random.default_rng(1000 + seed)
        period, sensors = random.choice([60, 120, 300]), random.choice([3, 6, 10, 16])
        month = MONTH_SECONDS // period
        seconds = np.arange((MONTHS + 1) * month) * period
        memory = random.uniform(0.7, 0.98)
        white = random.normal(size=(len(seconds), sensors))
        slow = lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=0)
        mixing = np.eye(sensors) + 0.4 * random.normal(size=(sensors, sensors))
        phases = 2 * np.pi * seconds[:, None] / 86400 + random.uniform(0, 1.5, sensors)
        values = slow @ mixing + random.uniform(0, 4, sensors) * np.sin(phases)
        values += 0.3 * random.normal(size=values.shape)
        readings = Readings(tuple(f"s{n}" for n in range(sensors)), seconds * SECOND, values)
        counted = np.arange(len(seconds)) >= month
        yield Case(str(seed), None, readings, np.zeros_like(counted), counted)
