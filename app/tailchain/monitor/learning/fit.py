"""From the window to a model."""

from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Bools
from tailchain.detection.distributions.families import FAMILIES, fit_family
from tailchain.detection.distributions.tail import Tail, choose_tail
from tailchain.detection.residuals.mixture import Mixture, fit_mixture
from tailchain.detection.rounding import telling_steps
from tailchain.detection.tuning import INSTANT, TUNING, Tuning
from tailchain.detection.views.detector import Detector
from tailchain.monitor.learning.drift import Drift, measure_drift
from tailchain.monitor.learning.eligibility import within, worth_keeping
from tailchain.monitor.learning.history import evenly_thinned
from tailchain.monitor.learning.lessons import Lessons, learn
from tailchain.monitor.learning.limits import (
    Limits,
    choose_limits,
    record_of_history,
)
from tailchain.monitor.learning.model import RATE_CHANGE, Model
from tailchain.monitor.learning.modes import suggest_modes
from tailchain.monitor.learning.schedule import (
    readings_between_fits,
    settings_digest,
    stretch_readings,
)
from tailchain.monitor.learning.summary import ChainSummary, ModelSummary
from tailchain.monitor.learning.suspects import list_suspects
from tailchain.monitor.learning.window import HISTORY, Record, Window
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.transitions import serves, with_current

_FULL_FIT_EVERY = 8
_FEWEST_TO_LAPSE = 16  # readings
_FEWEST_STRETCHES = 60


def fit(
    window: Window, state: State, settings: AssetSettings, previous: Model | None = None,
    tuning: Tuning = TUNING,
) -> tuple[Model, Window]:  # fmt: skip
    """Gives the model, and the window thinned to the rows still worth keeping."""
    serving = previous.summary if previous and serves(previous.summary, state.current) else None
    recorded = serving.seq if serving else int(window.record.ends.max(initial=0))
    window, smoothed_period = _at_one_rate(evenly_thinned(window, recorded, state, settings), state)
    new_history = (window.origins >= HISTORY) & (window.seqs >= recorded)

    lessons = learn(window, new_history, state, settings, serving, tuning)
    rows, reference, detector = lessons.rows, lessons.reference, lessons.detector
    mixture = fit_mixture(reference.sample.values, detector.floor, tuning)
    record = _record(lessons, new_history, settings, tuning)
    standing = lessons.state.current.standing
    drift = measure_drift(reference, rows, standing, detector.floor, serving, tuning)
    unmended = tuple(each for each in standing if each.episode not in drift.mended)
    lessons = replace(lessons, state=with_current(lessons.state, standing=unmended))
    limits = choose_limits(
        detector, mixture, reference, rows, record, lessons.state,
        settings.false_alarms_per_month, lessons.period, tuning,
    )  # fmt: skip
    tail = _fit_tail(detector, limits, serving)

    version = previous.summary.version + 1 if previous else 1
    summary = _summarise(
        version, state.current.revision, lessons, mixture, drift, limits, tail, settings, tuning
    )
    columns, values = reference.columns, reference.sample.values
    space = detector.views[INSTANT].space
    counters = [each.sensor for each in lessons.kinds if each.kind == "counter"]
    model = Model(
        summary, detector, mixture, drift.before, limits, tail, tuning,
        context=columns.context,
        stuck_after=np.where(np.isin(columns.names, counters), np.inf, reference.stuck_after()),
        lowest=values.min(axis=0),
        highest=values.max(axis=0),
        steps=telling_steps(values, space.unit / np.sqrt(space.precision.diagonal())),
        period=smoothed_period,
    )  # fmt: skip
    kept = worth_keeping(lessons.window, rows, reference.regular | reference.extra, settings)
    return model, replace(lessons.window[kept], record=record)


def _at_one_rate(window: Window, state: State) -> tuple[Window, float]:
    """Drop the smoothed rows of a history much slower than the live readings. Gives the period
    of those that are left."""
    live, history = float(state.live["period"][0]), state.current.rules.history_period
    if history <= RATE_CHANGE * live:
        return window, max(history, live)
    from_history = (window.origins >= HISTORY)[:, None]
    return replace(window, offsets=np.where(from_history, np.nan, window.offsets)), live


def _record(
    lessons: Lessons, new_history: Bools, settings: AssetSettings, tuning: Tuning
) -> Record:
    """The window's record, with any history that was loaded since and without any withdrawn."""
    rules = lessons.state.current.rules
    unrecorded = new_history & (lessons.rows.calm | lessons.rows.suspect)
    period = rules.history_period or lessons.period
    added = record_of_history(lessons.detector, lessons.reference, unrecorded, period, tuning)
    record = lessons.window.record.then(added)
    record = record[~within(record.starts, rules.withdrawn)]
    horizon = max(settings.window_seconds / tuning.stretch_seconds, _FEWEST_STRETCHES)
    return record[np.arange(len(record)) >= len(record) - horizon]


def _summarise(
    version: int, revision: int, lessons: Lessons, mixture: Mixture, drift: Drift, limits: Limits,
    tail: Tail, settings: AssetSettings, tuning: Tuning,
) -> ModelSummary:  # fmt: skip
    state, rows, reference, period = lessons.state, lessons.rows, lessons.reference, lessons.period
    columns, live = reference.columns, state.live[0]
    watchful = drift.drifting or lessons.waiting
    return ModelSummary(
        version=version,
        sensors=columns.names,
        kinds=lessons.kinds,
        family=tail.family,
        family_r2=tail.r2,
        alarm_distance=limits.alarm_distance,
        chains=_describe_chains(lessons.detector),
        reference_rows=len(reference.sample),
        window_fill=min(float(reference.regular.sum()) / settings.window_rows, 1.0),
        window_seconds=reference.readings * period,
        drift=drift.drifting,
        drift_in_alarm=drift.in_alarm,
        drift_level=drift.level,
        drift_sensors=drift.sensors,
        overhaul_changes=drift.overhaul_changes,
        suggested_modes=suggest_modes(
            lessons.detector, mixture, columns, rows.held, state, settings
        ),
        suspect_spans=list_suspects(columns, rows.suspect, mixture),
        lapsed=lessons.lapsed,
        mended=drift.mended,
        revision=revision,
        start=state.current.rules.start,
        seq=int(live["seq"]),
        admitted=int(live["admitted"]),
        next_seq=int(live["seq"])
        + readings_between_fits(reference.readings, period, watchful, tuning),
        stretch_readings=stretch_readings(period, tuning),
        lapse_readings=max(round(tuning.lapse_seconds / period), _FEWEST_TO_LAPSE),
        settings_digest=settings_digest(settings),
    )


def _fit_tail(detector: Detector, limits: Limits, serving: ModelSummary | None) -> Tail:
    every = serving is None or serving.version % _FULL_FIT_EVERY == 0
    names = [name for name in FAMILIES if every or (serving and name == serving.family)]
    distances = detector.held_out.astype(np.float64)
    fits = [fit for name in names if (fit := fit_family(name, distances))]
    return choose_tail(distances, fits, limits.alarm_distance, limits.chance)


def _describe_chains(detector: Detector) -> ChainSummary:
    sizes = sorted(detector.chains.sizes.tolist(), reverse=True)
    outliers = int((detector.chains.labels < 0).sum())
    return ChainSummary(tuple(sizes[:8]), len(sizes), outliers, detector.gamma)
