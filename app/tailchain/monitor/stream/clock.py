"""An asset's own clock: which readings are live, which are late, and when time has leapt."""

from typing import Any

from tailchain.detection.arrays import kernel
from tailchain.monitor.episodes import DELAY
from tailchain.monitor.readings import SECOND
from tailchain.monitor.state import GAPS
from tailchain.monitor.stream.arrival import corrects, on_time

LIVE_LANE, BACKLOG_LANE = 0, 1

_LEAP_CONFIRMED = 3  # readings that confirm a leap forwards, or a reset to long ago
_LEAP_SETTLED = 8  # after so many, even readings that resume where it began are a backlog
_STEP_BACK_CONFIRMED = 32  # readings in a row that confirm a step back over time already seen
_LONG_AGO = 30 * 86400 * SECOND
_SHORTEST_GAP = 60 * SECOND
_LONGEST_STEP = 300 * SECOND


@kernel
def place(clock: Any, arrival: Any, time: int) -> tuple[int, bool, float]:
    """Move the clock. Gives the reading's lane, whether it follows a break, and the time run."""
    clock.seen += 1
    # History may come from any time, or from a sibling machine, so it makes no reading late.
    fresh = clock.seen == 1 or (clock.after_history > 0 and time < clock.newest)
    first_live = clock.after_history > 0
    if first_live:  # The live readings may come at another rate, so it is measured afresh.
        clock.after_history, clock.seen = 0, 1
    if fresh:
        clock.newest = time - _LONG_AGO
        _forget_gaps(clock)
    gap = max(10 * clock.pace, _SHORTEST_GAP)
    if time < clock.newest and _was_stray(clock, arrival, time, gap):
        arrival.stepped |= clock.newest > arrival.now + DELAY
        clock.newest, clock.since_leap = clock.before_leap, _LEAP_SETTLED
        clock.gap_count -= 1
        clock.gaps[clock.gap_count % GAPS, 1] = clock.gaps[clock.gap_count % GAPS, 0]

    stepped_back = time < clock.newest
    if stepped_back:
        follows = 0 <= time - clock.last_late <= gap
        clock.last_late, clock.since_late = time, 0
        clock.late_run = clock.late_run + 1 if follows else 1
        if not _has_stepped_back(clock, arrival, time):
            return BACKLOG_LANE, not follows, 0.0
        clock.newest, clock.since_leap, arrival.stepped = time, _LEAP_SETTLED, True
        _forget_gaps(clock)

    elapsed = float(time - clock.newest)
    leapt = elapsed > gap and (fresh or clock.pace > 0)
    clock.since_leap += 1
    if leapt:
        clock.before_leap, clock.since_leap = clock.newest, 1
    if leapt or 0 < _STEP_BACK_CONFIRMED / 2 * clock.pace < elapsed:
        clock.gaps[clock.gap_count % GAPS, 0] = clock.newest
        clock.gaps[clock.gap_count % GAPS, 1] = time
        clock.gap_count += 1
    clock.newest, clock.late_run = time, 0
    clock.since_late += 1
    arrival.vouched, arrival.takes_over = arrival.known and on_time(time, arrival.now), False
    if fresh or first_live or stepped_back or elapsed > _LONG_AGO:
        return LIVE_LANE, leapt, 0.0
    usual = elapsed
    if clock.pace > 0:
        elapsed, usual = min(elapsed, max(10 * clock.pace, _LONGEST_STEP)), 10 * clock.pace
    if elapsed > 0:
        clock.pace += (elapsed - clock.pace) * (0.1 if clock.pace > 0 else 1.0)
    clock.period += (min(elapsed, usual) - clock.period) / min(clock.seen - 1, 1000)
    return LIVE_LANE, leapt, elapsed / SECOND


@kernel
def _was_stray(clock: Any, arrival: Any, time: int, gap: float) -> bool:
    """Whether an older time shows that the last leap forwards should be taken back."""
    if time < clock.before_leap or clock.since_leap >= _LEAP_SETTLED:
        return False
    if clock.since_leap < _LEAP_CONFIRMED:
        return True
    resumes = time - clock.before_leap <= gap < clock.newest - time
    clock.overruled += resumes and arrival.vouched
    return bool(resumes and not arrival.vouched)


@kernel
def _has_stepped_back(clock: Any, arrival: Any, time: int) -> bool:
    """Whether a run of older times is the sender's clock from now on, and not a backlog."""
    in_gap = False
    for slot in range(GAPS):
        in_gap |= clock.gaps[slot, 0] < time < clock.gaps[slot, 1]
    needed = _LEAP_CONFIRMED if time < clock.newest - _LONG_AGO else _STEP_BACK_CONFIRMED
    by_count = not in_gap and clock.late_run >= needed
    corrected = arrival.known and corrects(time, clock.newest, arrival.now)
    if arrival.takes_over or (corrected and (in_gap or clock.late_run >= _LEAP_CONFIRMED)):
        stepped = True
    else:
        stepped = by_count and not (arrival.vouched and clock.newest - time <= DELAY)
    clock.overruled += stepped != by_count
    return bool(stepped)


@kernel
def _forget_gaps(clock: Any) -> None:
    for slot in range(GAPS):
        clock.gaps[slot, 1] = clock.gaps[slot, 0]
