"""An export may have been edited, so nothing in it is believed until it is checked here."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from tailchain.limits import MAX_IMPORT_ROWS, check_name
from tailchain.monitor.learning.window import Window
from tailchain.monitor.readings import MAX_MAGNITUDE, to_datetime
from tailchain.monitor.state import (
    LIVE,
    MAX_EPISODES,
    MAX_LOG_ENTRIES,
    MAX_OPEN_EPISODES,
    MAX_SPANS,
    MAX_STANDING,
    MAX_UNDO_STEPS,
    State,
)
from tailchain.monitor.stream.tracking import with_sensors
from tailchain.monitor.undo import UNDOABLE
from tailchain.store.retired import KEPT_EPISODES

_LARGEST_NUMBER = 2**60  # leaves room for sums in 64 bits
_LARGEST_COUNT = 2**48
_MAY_BE_NULL = ("p_value", "distance")
# What only the exporting service's model could carry on.
_OF_THE_MODEL = ("model_version", "spell", "residual_level", "stretch", "stretch_alarmed", "peaks")


def vetted(state: State, window: Window) -> State:
    """The state as it is before a first model, so that no kernel indexes by an imported number."""
    current, live = state.current, state.live
    _require(live.dtype == LIVE and live.shape == (1,), "its counters have the wrong type")
    _require(len(set(current.sensors)) == len(current.sensors), "it names a sensor twice")
    fresh = with_sensors(State(), tuple(check_name("sensor", name) for name in current.sensors))
    for name in _OF_THE_MODEL:
        live[name] = 0
    live["blamed"] = -1
    live["arrived"] = live["trial_arrival"] = live["trial_time"] = live["lag"] = 0
    _check_counters(state)
    _check_records(state)
    _check_episodes(state)
    _check_window(window, state)
    return replace(fresh, live=live, current=replace(current, excuses=()), archive=state.archive)


def _check_counters(state: State) -> None:
    for name in LIVE.names or ():
        value = state.live[name]
        if name == "time":
            to_datetime(int(value[0]))
        elif value.dtype.kind == "f" and name not in _MAY_BE_NULL:
            _require((np.abs(value) <= MAX_MAGNITUDE).all(), f"its {name} is out of range")
        elif value.dtype == np.int64:
            _require(((value >= 0) & (value < _LARGEST_COUNT)).all(), f"its {name} is out of range")


def _check_records(state: State) -> None:
    current, archive = state.current, state.archive
    for items, most in (
        (archive.episodes, MAX_EPISODES),
        (archive.retired, KEPT_EPISODES),
        (archive.log, MAX_LOG_ENTRIES),
        (archive.undo, MAX_UNDO_STEPS),
        (current.open_episodes, MAX_OPEN_EPISODES),
        (current.standing, MAX_STANDING),
    ):
        _require(len(items) <= most, "it holds too many episodes or actions")
    _require(all(step.action in UNDOABLE for step in archive.undo), "it has an unknown action")
    assigned = (step.episodes for step in archive.undo if step.action == "assign")
    _require(all(len(each) == 1 for each in assigned), "an assignment is not of one episode")
    for rules in (current.rules, *(step.rules for step in archive.undo)):
        spans = (
            rules.baseline,
            rules.old_baseline,
            rules.accepted,
            rules.unlearnt,
            rules.excluded,
            rules.included,
            rules.withdrawn,
        )
        _require(max(map(len, spans)) <= 2 * MAX_SPANS, "it holds too many spans")
        _require(0 <= rules.start <= state.live["seq"][0], "its overhaul is out of range")
    # The floats in an episode are only ever shown, and may be null.
    numbers: list[float] = [each for each in _numbers((current, archive)) if isinstance(each, int)]
    numbers += _numbers((current.rules, *((e.rules, e.running_seconds) for e in archive.undo)))
    _require(all(abs(each) < _LARGEST_NUMBER for each in numbers), "a number is out of range")
    for time in (
        *(each.time for each in archive.log),
        current.muted_until,
        current.clock_stepped_at,
    ):
        to_datetime(time)


def _check_episodes(state: State) -> None:
    current, newest = state.current, state.live["seq"][0]
    episodes = [*state.episodes(), *filter(None, (current.last_episode, current.last_past_episode))]
    episodes += [each for step in state.archive.undo for each in step.episodes]
    episodes += state.archive.retired
    seqs = (seq for each in episodes for seq in (each.first_seq, each.last_seq or 0))
    _require(max(seqs, default=0) <= newest, "an episode is beyond its window")
    for each in episodes:
        for time in (each.start, each.peak_time, each.quiet_since or 0):
            to_datetime(time)
        _require(each.end in (None, each.quiet_since), "an episode has two ends")
        _require(each.last_turn <= state.live["watched"][0], "an episode is beyond its readings")
    numbers = [each.id for each in (*state.episodes(), *state.archive.retired)]
    _require(len(set(numbers)) == len(numbers), "it holds an episode twice")
    _require(max(numbers, default=0) <= current.episodes_total, "an episode is beyond its count")
    still_open = {
        each.id for each in (*state.episodes(), *state.archive.retired) if each.end is None
    }
    lanes = [each.backlog for each in current.open_episodes if not each.resting]
    listed = still_open == {each.id for each in current.open_episodes}
    _require(listed and len(set(lanes)) == len(lanes), "its open episodes do not agree")
    for change in (*current.standing, *(e for step in state.archive.undo for e in step.standing)):
        _require(0 < len(change.spans) <= MAX_SPANS, "a standing change has too few or many spans")
        within = all(0 <= seq <= newest for span in change.spans for seq in span)
        _require(within, "a standing change is beyond its window")


def _check_window(window: Window, state: State) -> None:
    window.check(len(state.current.sensors))
    _require(len(window) <= MAX_IMPORT_ROWS, f"its window has over {MAX_IMPORT_ROWS} rows")
    seqs, record = window.seqs, window.record
    _require(len(record) <= MAX_IMPORT_ROWS, f"its record has over {MAX_IMPORT_ROWS} stretches")
    bounds = np.concatenate([record.starts, record.ends])
    _require(((bounds >= 0) & (bounds < _LARGEST_COUNT)).all(), "its record is out of range")
    in_order = (seqs >= 0).all() and (np.diff(seqs) > 0).all()
    _require(in_order and (seqs < state.live["seq"]).all(), "its window is out of order")


def _numbers(value: Any) -> Iterator[float]:
    if isinstance(value, int | float):
        yield value
    elif is_dataclass(value):
        yield from _numbers(tuple(getattr(value, field.name) for field in fields(value)))
    elif isinstance(value, tuple):
        for part in value:
            yield from _numbers(part)


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
