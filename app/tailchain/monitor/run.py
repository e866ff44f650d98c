"""A whole recording through the monitor, with one result for each of its rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Bools, Ints
from tailchain.monitor.condition import Condition, describe
from tailchain.monitor.episodes import Episode
from tailchain.monitor.identity import first_occurrences, identify
from tailchain.monitor.learning.model import Model
from tailchain.monitor.morning import Need
from tailchain.monitor.readings import Readings
from tailchain.monitor.replay import Replay
from tailchain.monitor.results import CONTRIBUTION, RESULT, Results, Status, contributions_of
from tailchain.monitor.stream.scoring import SMALL_P
from tailchain.monitor.trends.report import Trends


@dataclass(frozen=True)
class Run:
    readings: Readings
    results: Results
    episodes: list[Episode]
    model: Model | None  # the last one
    condition: Condition  # at the end
    trends: Callable[[], Trends]  # as they stand when it is called
    need: Callable[[str], Need | None]  # the same, given the asset's name


@dataclass(frozen=True)
class Figures:
    """Shares of readings, with no point adjustment. None where there is nothing to count."""

    f1: float | None
    faulty_in_alarm: float | None
    healthy_in_alarm: float | None
    healthy_small_p: float | None
    events: int
    events_caught: int  # an alarm began during it, or since the event before and lasted into it


def run_recording(
    replay: Replay, readings: Readings, progress: Callable[[int], None] = lambda done: None
) -> Run:
    """As in the service, a repeated reading is counted once and gets its first result back."""
    first = first_occurrences(identify(readings))
    new = first == np.arange(len(readings))
    rows, contributions, done = [np.empty(0, RESULT)], [np.empty(0, CONTRIBUTION)], 0
    for piece in replay.run(readings if new.all() else readings[np.flatnonzero(new)]):
        rows.append(piece.rows)
        if len(piece.contributions):
            contributions.append(piece.contributions.copy())
            contributions[-1]["row"] += done
        done += len(piece)
        progress(done)
    state = replay.state
    results = Results(np.concatenate(rows), np.concatenate(contributions), state.current.sensors)
    if not new.all():
        sources = (np.cumsum(new) - 1)[first]
        repeated = contributions_of(results.contributions, sources)
        results = Results(results.rows[sources], repeated, results.sensors)
        results.rows["status"][~new] = Status.duplicate
    condition = describe(state.live, state.current, replay.summary, replay.settings, 0)
    return Run(
        readings, results, replay.episodes, replay.model, condition, replay.trends, replay.need
    )


def measure(results: Results, labels: Ints | Bools) -> Figures:
    """A label is 1 for faulty and 0 for healthy. Any other is neither."""
    faulty, healthy = labels == 1, labels == 0
    alarm, p_values = results.rows["alarm"], results.rows["p_value"]
    starts, ends = np.flatnonzero(np.diff(faulty, prepend=False, append=False)).reshape(-1, 2).T
    openings = np.append(0, np.cumsum(alarm & np.diff(alarm, prepend=False)))
    during = openings[ends] > openings[starts]
    early = alarm[starts] & (openings[starts] > openings[np.append(0, ends)[:-1]])

    def share(flags: Bools) -> float | None:
        return float(flags.mean()) if len(flags) else None

    return Figures(
        f1=float(2 * (alarm & faulty).sum() / (alarm[faulty | healthy].sum() + faulty.sum()))
        if len(starts)
        else None,
        faulty_in_alarm=share(alarm[faulty]),
        healthy_in_alarm=share(alarm[healthy]),
        healthy_small_p=share(p_values[healthy & ~np.isnan(p_values)] < SMALL_P),
        events=len(starts),
        events_caught=int((during | early).sum()),
    )
