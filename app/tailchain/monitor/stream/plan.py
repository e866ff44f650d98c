"""All that a step works out before it looks at a value. It holds from one batch to the next."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Records
from tailchain.detection.boxes import boxed
from tailchain.detection.tuning import Tuning
from tailchain.monitor.learning.model import Model
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import Current, State
from tailchain.monitor.stream.decide import POLICY
from tailchain.monitor.stream.scoring import Scale, Scorer, no_scale
from tailchain.monitor.stream.sheet import Widths
from tailchain.monitor.stream.tracking import Course

_LEARNING_WARM_UPS = 3  # slow assets learn freely for at least this many warm-ups


class Layout(NamedTuple):
    """The part of a plan that the kernel reads."""

    course: Course
    has_rule: bool
    scale: Scale
    policy: Records


class Plan:
    __slots__ = ("current", "layout", "model", "scorer", "sent", "settings", "widths")

    def __init__(
        self, model: Model | None, current: Current, sent: tuple[str, ...], settings: AssetSettings,
        tuning: Tuning,
    ) -> None:  # fmt: skip
        self.model, self.current, self.sent, self.settings = model, current, sent, settings
        self.scorer = None if model is None else Scorer(model, current.sensors)
        scale = self.scorer.scale if self.scorer else no_scale()
        course = Course.of(current.sensors, sent, settings, tuning)
        policy = _policy(model, current, settings, tuning)
        self.layout = boxed(Layout(course, settings.running_rule is not None, scale, policy))
        k = model.detector.k if model else 0
        self.widths = Widths(len(sent), len(current.sensors), len(scale.gauges), k)

    def holds(
        self, model: Model | None, state: State, sent: tuple[str, ...], settings: AssetSettings
    ) -> bool:
        same = model is self.model and state.current is self.current and settings is self.settings
        return same and sent == self.sent and state.trackers.shape[1] == self.widths.sensors


def _policy(
    model: Model | None, current: Current, settings: AssetSettings, tuning: Tuning
) -> Records:
    summary, rules = model and model.summary, current.rules
    policy = (
        summary.version if summary else 0,
        rules.start,
        rules.history_rows,
        summary.admitted if summary else 0,
        settings.window_rows,
        _LEARNING_WARM_UPS * settings.warm_up_readings,
        settings.window_seconds,
        np.inf if rules.baseline else settings.learning_seconds,
        tuning.recent_seconds,
        tuning.stretch_seconds,
        tuning.hold,
        tuning.hold_share,
        tuning.patience,
        bool(summary and summary.drift),
        bool(summary and summary.drift_in_alarm),
        bool(summary and settings.frozen),
        (current.sounding() is not None, current.sounding(backlog=True) is not None),
    )
    return np.array([policy], POLICY)
