"""From the window to a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tailchain.detection.distributions.families import FAMILIES
from tailchain.detection.views.detector import Detector
from tailchain.detection.views.training import train
from tailchain.monitor.learning.drift import measure_drift
from tailchain.monitor.learning.eligibility import sort_rows, worth_keeping
from tailchain.monitor.learning.model import RATE_CHANGE, Model
from tailchain.monitor.learning.modes import suggest_modes
from tailchain.monitor.learning.reference import choose_reference
from tailchain.monitor.learning.schedule import settings_digest
from tailchain.monitor.learning.summary import ChainSummary, ModelSummary
from tailchain.monitor.learning.window import HISTORY, SHORTEST_PERIOD, Window
from tailchain.monitor.settings import MONTH_SECONDS, AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.transitions import serves

_FULL_FIT_EVERY = 8
_MOST_CHANCE = 0.001  # a budget is a ceiling: even a daily reading must be rare to alarm


def fit(
    window: Window, state: State, settings: AssetSettings, previous: Model | None = None
) -> tuple[Model, Window]:
    """Gives the model, and the window thinned to the rows still worth keeping."""
    current, live = state.current, state.live[0]
    serving = previous.summary if previous and serves(previous.summary, current) else None
    period = max(float(live["period"]), SHORTEST_PERIOD)
    smoothed_period = max(current.rules.history_period, float(live["period"]))
    if smoothed_period > RATE_CHANGE * live["period"]:
        from_history = (window.origins >= HISTORY)[:, None]
        window = replace(window, offsets=np.where(from_history, np.nan, window.offsets))
        smoothed_period = float(live["period"])
    rows = sort_rows(window, state, settings, first_fit=serving is None)
    reference = choose_reference(window, rows, current, settings)
    columns, sample, seconds = reference.columns, reference.sample, reference.readings * period

    detector = train(sample, settings.k, settings.metric, seconds, _families_to_try(serving))
    drift = measure_drift(reference, rows, period, settings, bool(serving and serving.drift))
    chance = min(settings.false_alarms_per_month * period / MONTH_SECONDS, _MOST_CHANCE)
    summary = ModelSummary(
        version=previous.summary.version + 1 if previous else 1,
        sensors=columns.names,
        family=detector.tail.family,
        family_r2=detector.tail.r2,
        alarm_distance=min(detector.limits(chance)),
        chains=_describe_chains(detector),
        reference_rows=len(sample),
        window_fill=min(float(reference.regular.sum()) / settings.window_rows, 1.0),
        window_seconds=seconds,
        drift=drift.drifting,
        drift_level=drift.level,
        drift_sensors=drift.sensors,
        overhaul_changes=drift.overhaul_changes,
        suggested_modes=suggest_modes(detector, columns, rows.held, state),
        revision=current.revision,
        start=current.rules.start,
        seq=int(live["seq"]),
        admitted=int(live["admitted"]),
        surprises=int(live["surprises"]),
        settings_digest=settings_digest(settings),
    )
    lowest, highest = sample.values.min(axis=0), sample.values.max(axis=0)
    stuck_after = reference.stuck_after()
    model = Model(
        summary, detector, columns.context, stuck_after, lowest, highest, chance, smoothed_period
    )
    used = reference.regular | reference.extra
    return model, window[worth_keeping(window, rows, used, settings)]


def _families_to_try(serving: ModelSummary | None) -> Sequence[str]:
    if serving is None or serving.version % _FULL_FIT_EVERY == 0:
        return FAMILIES
    return [name for name in FAMILIES if name == serving.family]


def _describe_chains(detector: Detector) -> ChainSummary:
    labels = detector.chain_labels
    sizes = sorted(np.bincount(labels[labels >= 0]).tolist(), reverse=True)
    return ChainSummary(tuple(sizes[:8]), len(sizes), int((labels < 0).sum()), detector.gamma)
