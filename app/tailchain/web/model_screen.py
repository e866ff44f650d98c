"""What the page shows of a live model. This is all that the page knows of a model's insides."""

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.detection.chains.pcod import CHAIN_K
from tailchain.detection.distributions.families import fit_families
from tailchain.detection.search.neighbours import Index
from tailchain.detection.table.diagnostics import standardised, sweep_chains
from tailchain.detection.tuning import INSTANT
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.readings import Readings
from tailchain.web.diagnostics import count_by_k, fit_charts, fit_rows
from tailchain.web.point_map import PointMap


def describe_model(model: Model, window: Readings) -> dict[str, object]:
    detector, sensors = model.detector, model.summary.sensors
    points, values = detector.views[INSTANT].index.points, detector.sample().values
    held_out, tail = detector.held_out.astype(np.float64), model.tail
    chains, times = detector.chains, _times(model.summary, values, window)
    point_map = PointMap(points, detector.metric, sensors, values, times // 1000)
    unchained = sweep_chains(points, detector.metric, detector.gamma)
    caption = "Reference readings, at this model's γ. A step up marks a small group."
    return {
        "model_version": model.summary.version,
        "family": tail.family,
        "fits": [row._asdict() for row in fit_rows(fit_families(held_out), tail.family)],
        "fit_charts": fit_charts(held_out, tail.family, tail.distances_at),
        "map": point_map.chains_chart(chains),
        "map_sensors": point_map.named,
        "chains": [row._asdict() for row in point_map.chain_rows(chains)],
        "sweep": count_by_k("In no chain", caption, unchained, CHAIN_K),
    }


def _times(summary: ModelSummary, values: Floats, window: Readings) -> Ints:
    """A model keeps no times, so each of its rows is looked up in the window that it came from."""
    converted = {each.sensor for each in summary.kinds}  # which the window holds as they were sent
    sensors = [name for name in summary.sensors if name not in converted] or summary.sensors
    known = window.values[:, [window.sensors.index(name) for name in sensors]]
    values = values[:, [summary.sensors.index(name) for name in sensors]]
    stored, asked = (standardised(each, values).clip(-100, 100) for each in (known, values))
    return window.times[Index(stored, "manhattan").search(asked, 1)[1][:, 0]]
