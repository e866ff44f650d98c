"""The smallest lasting change in each sensor that a model would catch."""

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.detection.residuals.averages import sampling_rate, spans
from tailchain.monitor.learning.model import Model

_ROWS = 256
_SPANS_TO_CATCH = 2.5  # an average covers most of a step in this many of its spans
_CLEARANCE = 2.0  # spreads, from a healthy reading to the edge of its neighbours


def smallest_changes(model: Model) -> dict[str, float]:
    """In each sensor's own units, by whichever view is the keenest for it."""
    healthy = model.detector.sample().values
    spreads = model.mixture.predict(healthy[:: len(healthy) // _ROWS + 1]).spreads
    usual: Floats = np.median(spreads, axis=0)
    limits = model.limits.residuals / (1 - np.exp(-_SPANS_TO_CATCH))
    limits = np.where(limits < model.tuning.residual_clip, limits, np.inf)
    changes = limits.min(axis=0) * usual
    for view, limit in zip(model.detector.views, model.limits.distances, strict=False):
        spread = view.space.unit / np.sqrt(view.space.precision.diagonal())
        changes = np.minimum(changes, (limit * view.scale + _CLEARANCE) * spread)
    found = zip(model.summary.sensors, changes.tolist(), model.context, strict=True)
    return {name: change for name, change, context in found if not context}


def seconds_to_catch(model: Model, period: float) -> float:
    """How long such a change may have to last."""
    longest = float(spans(np.array([period]), model.tuning).max())
    return _SPANS_TO_CATCH * longest * period / sampling_rate(period) if period else 0.0
