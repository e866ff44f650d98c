"""A sensor's line as the monitor sees it: a counter by its rate, and without no-data codes."""

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.detection.tuning import TUNING
from tailchain.monitor.learning.kinds import interpret
from tailchain.monitor.learning.model import Model
from tailchain.monitor.readings import Readings
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.stream.tracking import track, with_sensors
from tailchain.words.sentences import count


def watched_line(
    sensor: str, times: Ints, values: Floats, model: Model | None
) -> tuple[Floats, str]:
    """`times` are in order. Also gives a remark on how it differs from what was sent."""
    names, known = (sensor,), model.summary.kinds if model else ()
    kinds = tuple(e for e in known if e.sensor == sensor and e.kind in ("counter", "coded"))
    state, readings = with_sensors(State(), names), Readings(names, times, values[:, None])
    tracked = track(state.clock, state.trackers, names, readings, AssetSettings(), TUNING)
    tables = np.where(tracked.held, np.nan, tracked.values)[None]
    interpret(kinds, names, tables, tracked.rates, tracked.rows["period"])
    line = tables[0, :, 0]
    if any(each.kind == "counter" for each in kinds):
        return line, " This is the counter's rate in an hour."
    codes = int(np.isnan(line).sum() - np.isnan(values).sum())
    return line, f" Left out: {count(codes, 'no-data code')}." if codes else ""
