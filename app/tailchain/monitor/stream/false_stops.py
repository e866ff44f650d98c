"""A real stop brings down some sensor besides those that the running rule reads."""

import numpy as np

from tailchain.detection.arrays import Floats, Records
from tailchain.monitor.learning.model import Model
from tailchain.monitor.running_rule import RunningRule
from tailchain.monitor.stream.running import LIKE_A_STOP, LIKE_RUNNING

_MOST_SENSORS = 0.75


def doubt_stops(model: Model, rule: RunningRule, rows: Records, values: Floats) -> None:
    """Mark the stopped rows that read as running ones do. `values` are of the model's sensors."""
    unlike = [*rule.sensors, *(each.sensor for each in model.summary.kinds)]
    telling = ~np.isin(model.summary.sensors, unlike) & (model.lowest < model.highest)
    stops = np.flatnonzero(rows["doubt"] == LIKE_A_STOP)
    values, lowest = values[stops][:, telling], model.lowest[telling]
    up = (values >= (lowest + model.detector.centre[telling]) / 2).sum(axis=1)
    most = up >= np.maximum(_MOST_SENSORS * (~np.isnan(values)).sum(axis=1), 1)
    rows["doubt"][stops[most & ~(values < lowest).any(axis=1)]] = LIKE_RUNNING
