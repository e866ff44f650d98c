"""The monitor with one part taken out at a time."""

from unittest.mock import patch

import numpy as np

from tailchain.detection.views import scatter, space, training
from tailchain.monitor.learning import eligibility as protection


def _sensor_by_sensor(covariance, room, rows, resolution):
    return space.whitening(*(np.diag(m.diagonal()) for m in (covariance, room)), rows, resolution)


def _interleaved(regular):
    """Held-out rows keep their neighbours in time, much as in leave-one-out."""
    return np.maximum(np.cumsum(regular) - 1, 0) % 5


def _hold_out_interleaved(hold_out):
    return lambda values, blocks, asked, *rest: hold_out(values, _interleaved(asked), asked, *rest)


def _learn_everything(sort_rows):
    def sort(window, *rest, **more):
        return sort_rows(window, *rest, **more)._replace(healthy=np.ones(len(window), bool))

    return sort


ABLATIONS = {
    "whitening": lambda: patch.object(training, "whitening", _sensor_by_sensor),
    "smoothed view": lambda: patch.object(training, "_FEWEST_SMOOTHED", np.inf),
    "blocks of time": lambda: patch.object(
        training, "hold_out", _hold_out_interleaved(training.hold_out)
    ),
    "operating modes": lambda: patch.object(scatter, "MAX_MODES", 1),
    "room to wander": lambda: patch.object(scatter, "WANDER_ROOM", 0.0),
    "room for spiky sensors": lambda: patch.multiple(training, SPIKY_WEIGHT=0, HEAVY_WEIGHT=0),
    "leaning on plain rows": lambda: patch.object(training, "PLAIN_WEIGHT", 0.0),
    "delay before learning": lambda: patch.multiple(protection, LEAST_DELAY=0, DELAY_SHARE=0),
    "protected window": lambda: patch(
        "tailchain.monitor.learning.fit.sort_rows", _learn_everything(protection.sort_rows)
    ),
}
