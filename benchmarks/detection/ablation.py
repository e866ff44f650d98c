"""The monitor with one part taken out at a time."""

from dataclasses import replace
from math import inf

from tailchain.detection.tuning import DAY, TUNING

ABLATIONS = {
    "residual views": replace(TUNING, least_spreads=inf, residual_clip=1e9),
    "a mixture (one Gaussian)": replace(TUNING, parts=1),
    "the record's correction": replace(TUNING, record_gap=1, distance_gaps=(1, 1)),
    "standing changes": replace(TUNING, lapse_seconds=10_000 * DAY),
    "room to wander": replace(TUNING, wander_room=0),
    "delay before learning": replace(TUNING, least_delay=0, most_delay_seconds=0),
}
