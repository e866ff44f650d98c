"""An asset's own clock: which readings are live, which are late, and when time has leapt."""

from typing import Any

from tailchain.detection.arrays import kernel
from tailchain.monitor.readings import SECOND
from tailchain.monitor.state import GAPS

LIVE_LANE, BACKLOG_LANE = 0, 1

_LEAP_CONFIRMED = 3  # readings that confirm a leap forwards, or a reset to long ago
_STEP_BACK_CONFIRMED = 32  # readings in a row that confirm a step back over time already seen
_LONG_AGO = 30 * 86400 * SECOND
_SHORTEST_GAP = 60 * SECOND
_LONGEST_STEP = 300 * SECOND


@kernel
def place(clock: Any, time: int) -> tuple[int, bool, float]:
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
    if clock.before_leap <= time < clock.newest and clock.since_leap < _LEAP_CONFIRMED:
        clock.newest, clock.since_leap = clock.before_leap, _LEAP_CONFIRMED
        clock.gap_count -= 1
        clock.gaps[clock.gap_count % GAPS, 1] = clock.gaps[clock.gap_count % GAPS, 0]

    stepped_back = time < clock.newest
    if stepped_back:
        follows = 0 <= time - clock.last_late <= gap
        clock.last_late, clock.since_late = time, 0
        clock.late_run = clock.late_run + 1 if follows else 1
        in_gap = False
        for slot in range(GAPS):
            in_gap |= clock.gaps[slot, 0] < time < clock.gaps[slot, 1]
        needed = _LEAP_CONFIRMED if time < clock.newest - _LONG_AGO else _STEP_BACK_CONFIRMED
        if in_gap or clock.late_run < needed:
            return BACKLOG_LANE, not follows, 0.0
        clock.newest, clock.since_leap = time, _LEAP_CONFIRMED
        _forget_gaps(clock)

    elapsed = float(time - clock.newest)
    leapt = elapsed > gap and (fresh or clock.pace > 0)
    clock.since_leap += 1
    if leapt:
        clock.before_leap, clock.since_leap = clock.newest, 1
        clock.gaps[clock.gap_count % GAPS, 0] = clock.newest
        clock.gaps[clock.gap_count % GAPS, 1] = time
        clock.gap_count += 1
    clock.newest, clock.late_run = time, 0
    clock.since_late += 1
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
def _forget_gaps(clock: Any) -> None:
    for slot in range(GAPS):
        clock.gaps[slot, 1] = clock.gaps[slot, 0]
