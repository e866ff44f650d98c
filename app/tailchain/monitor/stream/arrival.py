"""What the time of arrival says about a sender's clock. The monitor and the assembler ask here.

It has a say only where timestamps are near the present or keep pace with it. An old file does
neither, so it is judged by its timestamps alone, however fast it is sent.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from tailchain.detection.arrays import Ints, kernel
from tailchain.monitor.episodes import DELAY
from tailchain.monitor.readings import SECOND
from tailchain.monitor.state import State
from tailchain.monitor.transitions import with_episode

PATIENCE = 60 * SECOND  # with older times that keep pace, before they are followed
_MOST_EARLY = 60 * SECOND
_JITTER, _SHORTEST_TRIAL = SECOND, 3 * SECOND

# One batch's arrival, as the clock's kernel needs it. All false where that is unknown.
ARRIVAL = np.dtype(
    [
        ("now", "<i8"),
        ("known", "?"),
        ("vouched", "?"),  # the newest reading came on time
        ("takes_over", "?"),  # nothing but older times has come for a while, and they keep pace
        ("paced", "?"),
        # What the kernel found:
        ("stepped", "?"),  # the sender's clock has gone back
    ],
    align=True,
)


@kernel
def on_time(time: int, now: int) -> bool:
    return -_MOST_EARLY <= now - time <= DELAY


@kernel
def corrects(time: int, newest: int, now: int) -> bool:
    """Whether a time is the present, and the newest before it is still to come."""
    return abs(now - time) <= _MOST_EARLY < min(newest - now, newest - time)


@kernel
def keeps_pace(advanced: float, waited: float) -> bool:
    """An upload's timestamps advance faster than time passes, and a resend's not at all."""
    return abs(advanced - waited) <= min(_JITTER + waited / 4, PATIENCE)


@kernel
def arrive(live: Any, clock: Any, times: Ints, now: int, known: bool, arrival: Any) -> None:
    """Fill in `arrival`, and advance the trial of the sender's pace."""
    arrival.now, arrival.known, arrival.stepped = now, known and len(times) > 0, False
    arrival.vouched = arrival.takes_over = arrival.paced = False
    if not arrival.known:
        return
    time, began, heard = times[-1], live.trial_arrival, live.arrived
    steady = keeps_pace(time - live.trial_time, now - began)
    arrival.paced = paced = steady and now - began >= _SHORTEST_TRIAL
    if paced or not steady:
        live.trial_arrival, live.trial_time = now, time
    arrival.takes_over = paced and began > heard and now - heard > max(PATIENCE, 2 * clock.pace)
    arrival.vouched = on_time(live.time, int(heard))


@kernel
def note_arrival(live: Any, arrival: Any) -> bool:
    """After a batch with a live reading. Gives whether its sender keeps pace far behind."""
    lag = arrival.now - live.time
    live.arrived = arrival.now
    if arrival.paced and lag > DELAY:
        live.lag = lag
        return True
    if abs(lag - np.float64(live.lag)) > DELAY:
        live.lag = 0
    return False


def with_uploads_as_present(state: State) -> State:
    """What was taken for an upload has turned out to be the present."""
    for each in state.current.open_episodes:
        if each.pages_from and not each.backlog and each.start >= state.live["time"][0] - DELAY:
            state = with_episode(state, replace(each, past=False, pages_from=0))
    return state
