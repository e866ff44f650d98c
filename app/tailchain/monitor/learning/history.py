"""Loading readings that the user vouches for as healthy."""

from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.tuning import TUNING, Tuning
from tailchain.detection.views.curation import lone_spikes
from tailchain.monitor.learning.window import HISTORY, HISTORY_SPIKE, Window, priorities, take
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import CLOCK, MAX_SPANS, LogEntry, State
from tailchain.monitor.stream.tracking import copy_records, track, with_sensors
from tailchain.monitor.transitions import with_current
from tailchain.monitor.trends.tally import hours_of
from tailchain.monitor.undo import with_step

_OVERSAMPLING = 4  # so that the fit can find rare modes before it thins the rest


def load_history(
    state: State, readings: Readings, settings: AssetSettings, tuning: Tuning = TUNING
) -> tuple[State, Window]:
    """Call it for each chunk, oldest first. The history becomes part of the pinned baseline."""
    state = with_sensors(state, readings.sensors)
    live, clock, trackers = (
        copy_records(part) for part in (state.live, state.clock, state.trackers)
    )
    if live["readings"][0]:  # The live readings keep their own clock and smoother.
        clock, trackers = np.zeros(1, CLOCK), np.zeros_like(trackers)
    tracked = track(clock, trackers, state.current.sensors, readings, settings, tuning)
    period = float(clock["period"][0]) / SECOND or state.current.rules.history_period
    if not live["readings"][0]:
        clock["after_history"] = 1
        state = replace(state, clock=clock, trackers=trackers)
        live["period"] = period

    rows = np.flatnonzero(~tracked.rows["stopped"] & ~np.isnan(tracked.values).all(axis=1))
    rules, first = state.current.rules, int(live["seq"][0])
    end = first + len(rows)
    seqs = np.arange(first, end)
    history_rows = rules.history_rows + len(rows)
    kept = _sampled(seqs, tracked.smoothed[rows], history_rows, settings)
    origins = np.where(lone_spikes(tracked.values, rows[kept]), HISTORY_SPIKE, HISTORY)
    window = take(tracked, readings.times, rows[kept], seqs[kept], origins)
    hours = hours_of(readings.times[rows], tracked.rows[rows], tracked.values[rows], seqs)
    window = replace(window, hours=hours)
    live["seq"] = end
    live["running_seconds"] = np.maximum(live["running_seconds"], 0)

    baseline = rules.baseline
    if baseline and baseline[-1][1] == first:
        baseline = (*baseline[:-1], (baseline[-1][0], end))
    elif len(rows):
        baseline = (*baseline, (first, end))[-MAX_SPANS:]
    rules = replace(rules, baseline=baseline, history_rows=history_rows, history_period=period)
    revision = state.current.revision + 1
    return with_current(replace(state, live=live), rules=rules, revision=revision), window


def evenly_thinned(window: Window, since: int, state: State, settings: AssetSettings) -> Window:
    """A history's first chunks were sampled before its length was known."""
    kept = _sampled(window.seqs, window.offsets, state.current.rules.history_rows, settings)
    kept |= (window.origins < HISTORY) | (window.seqs < since)
    return window if kept.all() else window[kept]


def _sampled(seqs: Ints, smoothed: Floats, history_rows: int, settings: AssetSettings) -> Bools:
    rate = _OVERSAMPLING * settings.window_rows / max(history_rows, 1)
    # Starts and changes of mode are brief, so an even sample would miss them.
    changing = np.isnan(smoothed).all(axis=1)
    return priorities(seqs) < rate * np.where(changing, _OVERSAMPLING, 1)


def with_load_logged(before: State, after: State, note: str, now: int, *, continued: bool) -> State:
    """Log a load as an action that can be undone. One that is `continued` extends the last."""
    archive, span = after.archive, (int(before.live["seq"][0]), int(after.live["seq"][0]))
    spans = archive.undo[-1].spans if continued else ()
    spans = (
        (*spans[:-1], (spans[-1][0], span[1]))
        if spans and spans[-1][1] == span[0]
        else (*spans, span)
    )
    what = f"Loaded {sum(end - first for first, end in spans):,} readings of history"
    if not continued:
        return with_step(before, after, LogEntry(now, "history", what, note), (), spans)
    step = replace(archive.undo[-1], spans=spans, summary=what)
    log = tuple(replace(e, summary=what) if e.id == step.entry else e for e in archive.log)
    return replace(after, archive=replace(archive, log=log, undo=(*archive.undo[:-1], step)))
