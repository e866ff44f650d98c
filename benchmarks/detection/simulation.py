"""Healthy made-up machines, to count false alarms against the budget."""

import numpy as np
from scipy.signal import lfilter

from benchmarks.detection.outcomes import started
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.settings import MONTH_SECONDS

# Assets, periods in seconds, months of learning from a cold start, months counted, heavy tails.
FLEETS = {
    "Every 1 to 5 minutes": (25, (60, 120, 300), 1, 4, False),
    "The same, with heavy tails": (10, (60, 120, 300), 1, 4, True),
    "Every second": (4, (1,), 0.25, 1, False),
}
WIDE = ((200, 320), (200, 2000), (500, 800), (1000, 1600))  # sensors, rows of history


def _readings(values, period):
    names = tuple(f"s{number}" for number in range(values.shape[1]))
    return Readings(names, np.arange(len(values)) * period * SECOND, values)


def healthy_months(fleet, seed):
    """Correlated sensors with daily cycles. Heavy tails are Student's t with 3 degrees."""
    _, periods, learning, counted, heavy = FLEETS[fleet]
    random = np.random.default_rng(1000 + seed)
    period, sensors = random.choice(periods), random.choice([3, 6, 10, 16])
    seconds = np.arange(int((learning + counted) * MONTH_SECONDS / period)) * period
    memory, shape = random.uniform(0.7, 0.98), (len(seconds), sensors)
    slow = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=shape), axis=0)
    mixing = np.eye(sensors) + 0.4 * random.normal(size=(sensors, sensors))
    phases = 2 * np.pi * seconds[:, None] / 86400 + random.uniform(0, 1.5, sensors)
    values = slow @ mixing + random.uniform(0, 4, sensors) * np.sin(phases)
    values += 0.3 * (random.standard_t(3, shape) if heavy else random.normal(size=shape))

    run, start = started(None).run_readings(_readings(values, period)), learning * MONTH_SECONDS
    rows = run.results.rows[seconds >= start]
    return {
        "months": counted,
        "episodes": sum(episode.start >= start * SECOND for episode in run.episodes),
        "small_p": (rows["p_value"] < 0.01).mean(),
        "drift": rows["drift"].mean(),
    }


def wide_noise(sensors, history):
    readings = _readings(np.random.default_rng(0).normal(size=(history + 1000, sensors)), 1)
    rows = started(readings[:history]).run_readings(readings[history:]).results.rows
    return {"small_p": (rows["p_value"] < 0.01).mean(), "in_alarm": rows["alarm"].mean()}
