"""A made-up fan whose load and weather move every sensor, with wear that a test chooses."""

import numpy as np

from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.replay import Replay
from tailchain.monitor.settings import AssetSettings

SENSORS = ("speed", "ambient", "current", "vibration", "bearing")
CONTEXT = ("speed", "ambient")
FIRST_DAY, DAY = 20_000, 86400


def fan(first, last, period=3600, seed=0, load=0.6, **added):
    """From one day to another. Each of `added` is a number, or a function of the day."""
    seconds = np.arange(first * DAY, last * DAY, period).astype(np.int64)
    days = seconds / DAY
    noise = np.random.default_rng([seed, seconds[0]]).normal(size=(5, len(days)))
    ambient = 12 + 8 * np.sin(days / 58) + 4 * np.sin(2 * np.pi * days) + 3 * np.sin(days)
    load = load + 0.2 * np.sin(days * 1.7 + seed) + 0.05 * noise[0]
    columns = {
        "speed": 1500 * load,
        "ambient": ambient + 0.1 * noise[1],
        "current": 6 + 20 * load**2 + 0.1 * noise[2],
        "vibration": 2 + load + 0.1 * noise[3],
        "bearing": 40 + ambient + 9 * load + 0.4 * noise[4],
    }
    for name, change in added.items():
        columns[name] += change(days) if callable(change) else change
    times = (FIRST_DAY * DAY + seconds) * SECOND
    return Readings(SENSORS, times, np.column_stack(list(columns.values())))


def ramp(start, per_day):
    return lambda days: (days - start).clip(0) * per_day


def run(replay, *parts):
    for part in parts:
        list(replay.run(part))
    return replay


def watched(history, *parts, **settings):
    """Frozen unless a test says otherwise: trends need no refit, and it is far quicker."""
    usual = {"context": CONTEXT, "window_rows": 512, "frozen": True}
    replay = Replay(AssetSettings(**usual | settings))
    replay.load_history(history)
    replay.refit_if_due()
    return run(replay, *parts)


def column(replay, sensor, field="deviation"):
    return np.array([getattr(row, field) for row in replay.trends().rows("fan", sensor)])


def outlook(replay):
    return {each.sensor: each for each in replay.trends().outlook}
