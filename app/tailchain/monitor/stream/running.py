"""Whether a machine is running, by its rule, and how far that rule can be believed."""

from typing import Any

from tailchain.detection.arrays import kernel
from tailchain.monitor.running_rule import RUNNING, STOPPED, UNKNOWN
from tailchain.monitor.state import DOUBTFUL

NO_RULE = -1.0  # as a verdict
_GOING, _AT_REST, _SETTLING = range(3)

# What one reading adds to the doubt.
LIKE_A_STOP, LIKE_RUNNING = -1, 1
_CUT_SHORT = DOUBTFUL // 2  # it stopped again before it had settled, so nothing was judged
_NO_WORD = DOUBTFUL // 8  # the rule's sensor has gone


@kernel
def follow_rule(
    clock: Any, row: Any, time: int, verdict: float, sensor_gone: bool, settling: float
) -> None:
    """Fill in `row.stopped` and `row.doubt`."""
    lane, was = row.lane, clock.stopped[row.lane]
    if verdict == NO_RULE:
        clock.stopped[lane] = _GOING
    elif verdict == STOPPED:
        clock.stopped[lane] = _AT_REST
    elif verdict == RUNNING and was == _AT_REST:
        clock.stopped[lane], clock.started_at[lane] = _SETTLING, time
    if clock.stopped[lane] == _SETTLING and abs(time - clock.started_at[lane]) >= settling:
        clock.stopped[lane] = _GOING
    row.stopped, row.doubt = clock.stopped[lane] != _GOING, 0
    if clock.stopped[lane] == _AT_REST:
        no_word = sensor_gone and verdict == UNKNOWN
        row.doubt = _CUT_SHORT if was == _SETTLING else _NO_WORD if no_word else LIKE_A_STOP
