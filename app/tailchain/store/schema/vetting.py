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
    MAX_SPANS,
    MAX_UNDO_STEPS,
    State,
)
from tailchain.monitor.stream.tracking import with_sensors

_LARGEST_NUMBER = 2**60  # leaves room for sums in 64 bits
_LARGEST_COUNT = 2**48
_MAY_BE_NULL = ("p_value", "distance")


def vetted(state: State, window: Window) -> State:
    """The state with a fresh clock and trends, so that no kernel indexes by an imported number."""
    current, live = state.current, state.live
    _require(live.dtype == LIVE and live.shape == (1,), "its counters have the wrong type")
    _require(len(set(current.sensors)) == len(current.sensors), "it names a sensor twice")
    fresh = with_sensors(State(), tuple(check_name("sensor", name) for name in current.sensors))
    _check_counters(state)
    _check_records(state)
    _check_window(window, state)
    live["open"] = [current.episode is not None, current.backlog_episode is not None]
    return replace(state, clock=fresh.clock, trends=fresh.trends)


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
    current, ledger = state.current, state.ledger
    lists = (ledger.episodes, ledger.log, ledger.undo)
    for items, most in zip(lists, (MAX_EPISODES, MAX_LOG_ENTRIES, MAX_UNDO_STEPS), strict=True):
        _require(len(items) <= most, "it holds too many episodes or actions")
    for rules in (current.rules, *(step.rules for step in ledger.undo)):
        spans = (rules.baseline, rules.old_baseline, rules.accepted, rules.unlearnt, rules.excluded)
        _require(max(map(len, spans)) <= 2 * MAX_SPANS, "it holds too many spans")
        _require(0 <= rules.start <= state.live["seq"][0], "its overhaul is out of range")
    # The floats in an episode are only ever shown, and may be null.
    numbers: list[float] = [each for each in _numbers((current, ledger)) if isinstance(each, int)]
    numbers += _numbers((current.rules, ledger.undo))
    _require(all(abs(each) < _LARGEST_NUMBER for each in numbers), "a number is out of range")
    episodes = [*state.episodes(), *filter(None, (current.last_episode, current.last_past_episode))]
    seqs = (seq for each in episodes for seq in (each.first_seq, each.last_seq or 0))
    _require(max(seqs, default=0) <= state.live["seq"][0], "an episode is beyond its window")
    times = [time for each in episodes for time in (each.start, each.peak_time, each.end or 0)]
    for time in (*times, *(each.time for each in ledger.log), current.muted_until):
        to_datetime(time)


def _check_window(window: Window, state: State) -> None:
    window.check(len(state.current.sensors))
    _require(len(window) <= MAX_IMPORT_ROWS, f"its window has over {MAX_IMPORT_ROWS} rows")
    seqs = window.seqs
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
