"""What the time of arrival says about a sender's clock. The monitor and the assembler ask here.

It has a say only where timestamps are near the present or keep pace with it. An old file does
neither, so it is judged by its timestamps alone, however fast it is sent.
"""

from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Ints, Records, kernel
from tailchain.monitor.episodes import DELAY
from tailchain.monitor.readings import SECOND
from tailchain.monitor.state import State
from tailchain.monitor.transitions import with_current, with_episode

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


def keeps_pace(advanced: float, waited: float) -> bool:
    """An upload's timestamps advance faster than time passes, and a resend's not at all."""
    return abs(advanced - waited) <= min(_JITTER + waited / 4, PATIENCE)


def arrive(lives: Records, clock: Records, times: Ints, now: int | None) -> Records:
    """Also advances the trial of the sender's pace."""
    if now is None or not len(times):
        return np.zeros(1, ARRIVAL)
    live, pace, time = lives[0], float(clock["pace"][0]), int(times[-1])
    began, heard = float(live["trial_arrival"]), float(live["arrived"])
    steady = keeps_pace(time - float(live["trial_time"]), now - began)
    paced = steady and now - began >= _SHORTEST_TRIAL
    if paced or not steady:
        live["trial_arrival"], live["trial_time"] = now, time
    takes_over = paced and began > heard and now - heard > max(PATIENCE, 2 * pace)
    vouched = on_time(int(live["time"]), int(heard))
    return np.array([(now, True, vouched, takes_over, paced, False)], ARRIVAL)


def note_arrival(state: State, arrivals: Records) -> State:
    """After a batch with a live reading. `state.live` is the caller's own."""
    live, (now, _, _, _, paced, stepped) = state.live[0], arrivals.item()
    time = int(live["time"])
    lag, known = now - time, float(live["lag"])
    live["arrived"] = now
    if stepped:
        state = with_current(state, clock_stepped_at=now)
    if paced and lag > DELAY:
        live["lag"] = lag
        # What was taken for an upload has turned out to be the present.
        for each in state.current.open_episodes:
            if each.pages_from and not each.backlog and each.start >= time - DELAY:
                state = with_episode(state, replace(each, past=False, pages_from=0))
    elif abs(lag - known) > DELAY:
        live["lag"] = 0
    return state
