"""A made-up historian's export of one pump, with the usual blemishes and a failing bearing."""

import numpy as np
import polars as pl

from tailchain.detection.arrays import Bools, Floats

STORY = "It is healthy from 1 March 2026 until noon on 12 April, when a bearing begins to fail."
FIRST_DAY = np.datetime64("2026-03-01")
DAYS = 45
FAULT_DAY = 42  # the bearing begins to fail at noon
STOPS = ((5.3, 5.7), (12.3, 12.6), (19.3, 20.1), (26.3, 26.6), (33.3, 33.7), (40.3, 40.6))  # days
DROPOUTS = ((8.10, 8.15), (17.60, 17.63), (23.80, 23.85))  # of the pressure transmitter
NO_DATA = -9999
_MINUTES = 10
_ROWS_A_DAY = 24 * 60 // _MINUTES


def pump_export() -> pl.DataFrame:
    """The same table every time."""
    random = np.random.default_rng(0)
    rows = np.arange(DAYS * _ROWS_A_DAY)
    day = rows / _ROWS_A_DAY

    def noise(spread: float) -> Floats:
        return random.normal(0, spread, len(day))

    def wander(spread: float, days: float) -> Floats:
        turns = np.arange(0, DAYS + days, days)
        return np.interp(day, turns, random.normal(0, spread, len(turns)))

    running = ~_during(day, STOPS)
    ambient = 11 - 4 * np.cos(2 * np.pi * (day - 0.12)) + wander(2.5, 1.5) + noise(0.2)
    demand = 0.78 - 0.1 * np.cos(2 * np.pi * day) + wander(0.05, 0.2)
    load = running * np.clip(demand, 0.62, 0.93)  # the range of the drive
    wear = np.clip((day - FAULT_DAY - 0.5) / (DAYS - FAULT_DAY - 0.5), 0, None)
    power = running * (3 + 52 * load**3 + noise(0.35))
    pressure = 0.9 + 5.4 * load**2 + noise(0.04)
    sensors = {
        "speed_rpm": running * (1480 * load + noise(2)),
        "ambient_c": ambient,
        "flow_m3h": running * (210 * load + noise(1.8)),
        "pressure_bar": np.where(_during(day, DROPOUTS), NO_DATA, pressure),
        "vibration_mms": 0.1 + running * (0.6 + 1.9 * load + 1.1 * wear + noise(0.08)),
        "bearing_c": 0.7 * ambient + 4 + running * (18 + 24 * load + 5 * wear) + noise(0.45),
        "energy_kwh": 182_400 + np.cumsum(power) * _MINUTES / 60,
    }
    times = np.datetime_as_string(FIRST_DAY + rows * np.timedelta64(_MINUTES, "m"), "s", "UTC")
    # Adding zero turns -0.0 into 0.0.
    return pl.DataFrame({"time": times} | {n: each.round(2) + 0 for n, each in sensors.items()})


def _during(day: Floats, spans: tuple[tuple[float, float], ...]) -> Bools:
    within = np.zeros(len(day), np.bool_)
    for start, end in spans:
        within |= (start <= day) & (day < end)
    return within
