"""The forms that counters, angles and no-data codes take. Each is quiet, then shows a fault."""

import numpy as np
import pytest

from tests.monitor.machines import Asset, noise

HISTORY, HEALTHY, ALL = 1200, 1700, 1760
ROWS = np.arange(ALL)
FAULT = ROWS >= HEALTHY
ERRORS = noise(ALL, 3)
LOAD = 50 + 6 * noise(ALL, 1, 1, memory=0.9)[:, 0]
TOTAL = np.cumsum(LOAD + ERRORS[:, 2] + 20 * FAULT)
HEAT = 60 + ERRORS[:, 2] + 12 * FAULT
HEADING = 3 * ERRORS[:, 2] + 40 * FAULT
PAST, LIVE = np.r_[300:305, 800:805], np.r_[1400:1420]


def reading(values, code, *rows):
    return np.where(np.isin(ROWS, np.concatenate(rows)), code, values)


COUNTERS = {
    "16 bits, wrapping often": (200 * TOTAL).round() % 2**16,
    "signed, wrapping live": (TOTAL.round() + 2**31 - 70_000 + 2**31) % 2**32 - 2**31,
    "three digits": TOTAL.round() % 1000,
    "down": 1e6 - TOTAL,
    "down and refilled": 20_000 - TOTAL % 19_000,
    "reset hourly": TOTAL - np.append(0, TOTAL)[ROWS // 6 * 6],
    "a new meter": TOTAL + 6e5 * (ROWS > 1400),
    "read hourly": TOTAL[ROWS // 6 * 6],
    "an outage": reading(TOTAL, np.nan, LIVE),
    "zero for a while": reading(1e6 + TOTAL, 0, LIVE),
}
ANGLES = {
    "radians": np.radians(HEADING) % (2 * np.pi),
    "radians about pi": np.radians(HEADING) % (2 * np.pi) - np.pi,
    "in tens": (3 * HEADING).round(-1) % 360,
    "slow": np.where(ROWS % 4, np.nan, HEADING % 360),
}
CODES = {
    "-1, only live": reading(HEAT, -1, LIVE),
    "1e10, only live": reading(HEAT, 1e10, LIVE),
    "absolute zero, only live": reading(HEAT, -273.15, LIVE),
    "half of the time": reading(HEAT, -4321, np.flatnonzero(ROWS[:1600] % 200 < 100)),
    "two of them": reading(reading(HEAT, 500, PAST + 50, LIVE + 50), -5, PAST, LIVE),
    "of a coarse sensor": reading(HEAT.round(), -2, PAST, LIVE),
}
FORMS = {"counter": COUNTERS, "angle": ANGLES, "code": CODES}


@pytest.mark.parametrize(("kind", "form"), [(kind, form) for kind in FORMS for form in FORMS[kind]])
def test_it_is_quiet_and_still_shows_a_fault(kind, form):
    values = np.column_stack([LOAD[:, None] + ERRORS[:, :2], FORMS[kind][form]])
    asset = Asset(values[:HISTORY], period=600, window_rows=1024)
    assert not asset.send(values[HISTORY:HEALTHY])["alarm"].any()
    assert asset.send(values[HEALTHY:])["alarm"].mean() > 0.7
    assert asset.condition.episode.sensors[0] == "s2"


def test_minus_one_is_reported_missing_but_believed_of_a_sensor_that_has_been_negative():
    values = noise(1000, 2) * 0.05 + [5, 0]
    asset = Asset(values, window_rows=512)
    assert not asset.send(values[:20] * [0, 1] + [-1, 0])["alarm"].any()
    assert asset.condition.missing_sensors == ("s0",)
    assert asset.send(values[:5] * [1, 0] + [0, -1])["alarm"].all()


def test_a_count_of_starts_is_not_watched_and_a_switch_is_no_counter():
    values = np.column_stack([ERRORS, ROWS // 45, ROWS // 20 % 2])
    asset = Asset(values[:HISTORY], period=600, window_rows=512)
    assert not asset.send(values[HISTORY:])["alarm"].any()
    assert [(each.sensor, each.kind) for each in asset.summary.kinds] == [("s3", "row_number")]
