"""When to refit: once enough of the window has changed. A quiet asset costs nothing."""

import zlib
from functools import lru_cache

from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.transitions import learning_stopped, serves

_CHANGED_SHARE = 0.2
_SURPRISES = 15
_FEWEST_NEW_ROWS = 16
_NEVER = 1 << 62


def settings_digest(settings: AssetSettings) -> int:
    """Of the settings that shape a model."""
    return _digest(
        settings.context, settings.ignore, settings.k, settings.metric, settings.window_rows,
        settings.window_seconds, settings.false_alarms_per_month,
    )  # fmt: skip


@lru_cache(maxsize=1024)
def _digest(*values: object) -> int:
    return zlib.crc32(repr([float(v) if isinstance(v, int) else v for v in values]).encode())


def due(summary: ModelSummary | None, state: State, settings: AssetSettings) -> bool:
    return readings_until_due(summary, state, settings) <= 0


def readings_until_due(summary: ModelSummary | None, state: State, settings: AssetSettings) -> int:
    """No fewer readings than this can make a refit due."""
    live, current = state.live[0], state.current
    if summary is None or not serves(summary, current):
        if current.rules.history_rows:
            return 0
        return settings.warm_up_readings - (int(live["seq"]) - current.rules.start)
    if summary.revision != current.revision or summary.settings_digest != settings_digest(settings):
        return 0
    if learning_stopped(current, summary, settings):
        return _NEVER
    ended = current.last_episode
    if summary.drift and ended and ended.first_seq < summary.seq <= (ended.last_seq or 0):
        return 0  # The drift may have been this episode's.
    new_rows = (int(live["admitted"]) - summary.admitted) % 2**32
    surprises = (int(live["surprises"]) - summary.surprises) % 2**32
    by_rows = int(_CHANGED_SHARE * summary.reference_rows) + _FEWEST_NEW_ROWS - new_rows
    # A run of small p-values with no alarm means that the machine has moved on.
    by_surprise = _SURPRISES + (int(live["seq"]) - summary.seq) // 25 - surprises
    return min(by_rows, max(by_surprise, _FEWEST_NEW_ROWS - new_rows))
