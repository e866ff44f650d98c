"""When to refit. It is counted in readings, so a quiet asset costs nothing."""

import zlib
from functools import lru_cache

from tailchain.detection.tuning import Tuning
from tailchain.monitor.learning.standing import lapsing, stretches_without_lapse
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.transitions import learning_stopped, serves

_FEWEST_READINGS = 16
_NEVER = 1 << 62


def settings_digest(settings: AssetSettings) -> int:
    """Of the settings that shape a model."""
    return _digest(
        settings.context, settings.ignore, settings.k, settings.metric, settings.window_rows,
        settings.window_seconds, settings.false_alarms_per_month, *settings.kinds.items(),
    )  # fmt: skip


@lru_cache(maxsize=1024)
def _digest(*values: object) -> int:
    return zlib.crc32(repr([float(v) if isinstance(v, int) else v for v in values]).encode())


def stretch_readings(period: float, tuning: Tuning) -> int:
    return max(round(tuning.stretch_seconds / period), 1)


def readings_between_fits(age: int, period: float, drifting: bool, tuning: Tuning) -> int:
    """`age` is in readings. During a drift, fits come sooner so that its end is seen."""
    longest = tuning.lapse_seconds if drifting else tuning.most_refit_seconds
    return max(int(min(tuning.refit_share * age, longest / period)), _FEWEST_READINGS)


def due(summary: ModelSummary | None, state: State, settings: AssetSettings) -> bool:
    return readings_until_due(summary, state, settings) <= 0


def readings_until_due(
    summary: ModelSummary | None, state: State, settings: AssetSettings, *, farthest: bool = False
) -> int:
    """No fewer readings than this can make a refit due.

    The `farthest` answer takes a look through the past episodes, but saves steps.
    """
    live, current = state.live[0], state.current
    if summary is None or not serves(summary, current):
        if current.rules.history_rows:
            return 0
        return settings.warm_up_readings - (int(live["seq"]) - current.rules.start)
    if summary.revision != current.revision or summary.settings_digest != settings_digest(settings):
        return 0
    if learning_stopped(current, summary, settings):
        return _NEVER
    if current.open_episodes and any(e.id not in summary.lapsed for e in lapsing(state, summary)):
        return 0
    to_check = summary.stretch_readings - int(live["watched"]) % summary.stretch_readings
    if farthest:
        to_check += summary.stretch_readings * stretches_without_lapse(state, summary)
    return min(summary.next_seq - int(live["seq"]), to_check)
