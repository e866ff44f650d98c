"""From the window to a model."""

from dataclasses import replace

import numpy as np

from tailchain.detection.distributions.families import FAMILIES, fit_family
from tailchain.detection.distributions.tail import Tail, choose_tail
from tailchain.detection.residuals.mixture import fit_mixture
from tailchain.detection.rounding import telling_steps
from tailchain.detection.tuning import INSTANT, TUNING, Tuning
from tailchain.detection.views.detector import Detector
from tailchain.detection.views.training import train
from tailchain.monitor.learning.drift import lingering, measure_drift
from tailchain.monitor.learning.eligibility import Sorted, sort_rows, within, worth_keeping
from tailchain.monitor.learning.history import evenly_thinned
from tailchain.monitor.learning.kinds import as_watched, find_kinds
from tailchain.monitor.learning.limits import (
    Limits,
    alarm_chance,
    choose_limits,
    extrapolated_limits,
    record_of_history,
)
from tailchain.monitor.learning.model import RATE_CHANGE, Model
from tailchain.monitor.learning.modes import suggest_modes
from tailchain.monitor.learning.reference import Reference, choose_reference
from tailchain.monitor.learning.schedule import (
    readings_between_fits,
    settings_digest,
    stretch_readings,
)
from tailchain.monitor.learning.standing import lapsing, with_lapsed
from tailchain.monitor.learning.summary import ChainSummary, ModelSummary, SensorKind
from tailchain.monitor.learning.suspects import list_suspects, with_suspects_marked
from tailchain.monitor.learning.window import HISTORY, SHORTEST_PERIOD, Window
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.transitions import learning_stopped, serves, with_current

_FULL_FIT_EVERY = 8
_FEWEST_TO_LAPSE = 16  # readings
_FEWEST_STRETCHES = 60


def fit(
    window: Window, state: State, settings: AssetSettings, previous: Model | None = None,
    tuning: Tuning = TUNING,
) -> tuple[Model, Window]:  # fmt: skip
    """Gives the model, and the window thinned to the rows still worth keeping."""
    revision, live = state.current.revision, state.live[0]
    serving = previous.summary if previous and serves(previous.summary, state.current) else None
    lapsed: tuple[int, ...] = ()
    if serving and not learning_stopped(state.current, serving, settings):
        lapsed = tuple(episode.id for episode in lapsing(state, serving))
    state = with_lapsed(state, lapsed)
    current, period = state.current, max(float(live["period"]), SHORTEST_PERIOD)
    history_period = current.rules.history_period or period
    recorded = serving.seq if serving else int(window.record.ends.max(initial=0))
    window = evenly_thinned(window, recorded, state, settings)
    smoothed_period = max(current.rules.history_period, float(live["period"]))
    if smoothed_period > RATE_CHANGE * live["period"]:
        from_history = (window.origins >= HISTORY)[:, None]
        window = replace(window, offsets=np.where(from_history, np.nan, window.offsets))
        smoothed_period = float(live["period"])

    new_history = (window.origins >= HISTORY) & (window.seqs >= recorded)
    rows, kinds, reference, detector = _learn(window, state, settings, tuning, serving is None)
    if (unjudged := new_history & rows.calm).any():
        limits_so_far = extrapolated_limits(detector, alarm_chance(1, period), tuning)
        marked = with_suspects_marked(window, unjudged, detector, reference, limits_so_far)
        if marked is not window:
            window = marked
            rows, kinds, reference, detector = _learn(window, state, settings, tuning, not serving)
    waiting = False
    if serving and not learning_stopped(current, serving, settings):
        found, waiting = lingering(state, serving, reference, rows, detector.floor, tuning)
        if found:
            state, lapsed = with_lapsed(state, found), (*lapsed, *found)
            current = state.current
            rows, kinds, reference, detector = _learn(window, state, settings, tuning, False)
    columns, sample = reference.columns, reference.sample
    mixture = fit_mixture(sample.values, detector.floor, tuning)

    unrecorded = new_history & (rows.calm | rows.suspect)
    record = window.record.then(
        record_of_history(detector, reference, unrecorded, history_period, tuning)
    )
    record = record[~within(record.starts, current.rules.withdrawn)]
    horizon = max(settings.window_seconds / tuning.stretch_seconds, _FEWEST_STRETCHES)
    record = record[np.arange(len(record)) >= len(record) - horizon]
    budget = settings.false_alarms_per_month
    drift = measure_drift(reference, rows, current.standing, detector.floor, serving, tuning)
    unmended = tuple(each for each in current.standing if each.episode not in drift.mended)
    state = with_current(state, standing=unmended)
    limits = choose_limits(
        detector, mixture, reference, rows, record, state, budget, period, tuning
    )
    tail = _fit_tail(detector, limits, serving)

    between = readings_between_fits(reference.readings, period, drift.drifting or waiting, tuning)
    summary = ModelSummary(
        version=previous.summary.version + 1 if previous else 1,
        sensors=columns.names,
        kinds=kinds,
        family=tail.family,
        family_r2=tail.r2,
        alarm_distance=limits.alarm_distance,
        chains=_describe_chains(detector),
        reference_rows=len(sample),
        window_fill=min(float(reference.regular.sum()) / settings.window_rows, 1.0),
        window_seconds=reference.readings * period,
        drift=drift.drifting,
        drift_in_alarm=drift.in_alarm,
        drift_level=drift.level,
        drift_sensors=drift.sensors,
        overhaul_changes=drift.overhaul_changes,
        suggested_modes=suggest_modes(detector, mixture, columns, rows.held, state, settings),
        suspect_spans=list_suspects(columns, rows.suspect, mixture),
        lapsed=lapsed,
        mended=drift.mended,
        revision=revision,
        start=current.rules.start,
        seq=int(live["seq"]),
        admitted=int(live["admitted"]),
        next_seq=int(live["seq"]) + between,
        stretch_readings=stretch_readings(period, tuning),
        lapse_readings=max(round(tuning.lapse_seconds / period), _FEWEST_TO_LAPSE),
        settings_digest=settings_digest(settings),
    )
    counters = np.isin(columns.names, [each.sensor for each in kinds if each.kind == "counter"])
    space = detector.views[INSTANT].space
    model = Model(
        summary, detector, mixture, drift.before, limits, tail, tuning, columns.context,
        np.where(counters, np.inf, reference.stuck_after()), sample.values.min(axis=0),
        sample.values.max(axis=0),
        telling_steps(sample.values, space.unit / np.sqrt(space.precision.diagonal())),
        smoothed_period,
    )  # fmt: skip
    kept = worth_keeping(window, rows, reference.regular | reference.extra, settings)
    return model, replace(window[kept], record=record)


def _learn(
    window: Window, state: State, settings: AssetSettings, tuning: Tuning, first_fit: bool
) -> tuple[Sorted, tuple[SensorKind, ...], Reference, Detector]:
    period, sensors = max(float(state.live["period"][0]), SHORTEST_PERIOD), state.current.sensors
    rows = sort_rows(window, state, settings, tuning, first_fit=first_fit)
    kinds = find_kinds(window, rows.calm, sensors, period, settings)
    watched = as_watched(window, kinds, sensors, period)
    reference = choose_reference(watched, rows, state.current, settings, tuning)
    seconds = reference.readings * period
    detector = train(
        reference.sample, settings.k, settings.metric, seconds, tuning, reference.latest_steps(),
        reference.changes,
    )  # fmt: skip
    return rows, kinds, reference, detector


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
