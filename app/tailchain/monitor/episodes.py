"""An alarm episode: one fault's spells of abnormal readings, and what people said about it."""

from dataclasses import dataclass
from typing import Any, Literal

from tailchain.monitor.readings import SECOND
from tailchain.monitor.results import Contributor

# Readings that arrive this long after their timestamps may be a backlog being uploaded...
DELAY = 600 * SECOND
# ...so their episode pages only if it is still open this long after it was noticed.
UPLOAD_GRACE = 120 * SECOND

ASSIGNMENT = ("owner", "work_order", "failure_code")


@dataclass(frozen=True, slots=True)
class Episode:
    id: int  # counts from 1 within its asset
    start: int
    end: int | None  # None while open
    peak_time: int
    peak_distance: float
    peak_p_value: float
    peak_level: float  # the distance as a multiple of the alarm threshold
    contributors: tuple[Contributor, ...]  # at the peak
    sensors: tuple[str, ...]  # every responsible sensor, in the order they joined
    first_seq: int
    last_seq: int | None = None  # of its last spell; None while the alarm is on
    quiet_since: int | None = None  # when that spell ended
    # In the asset's count of watched readings:
    unanswered_since: int = 0  # its start, or that of the first episode that it is a recurrence of
    last_turn: int = 0  # when its alarm last came on or went off
    alarm_readings: int = 0  # in its finished spells
    recurrence_of: tuple[int, ...] = ()
    graded_at: float = 0.0  # its distance when `unanswered_since` was last set
    eased: bool = False  # it was critical, and is now a warning
    standing: bool = False  # nobody answered it, so it closed as a standing change
    critical: bool = False
    backlog: bool = False  # made of late readings
    past: bool = False  # found in a backlog: it gives a notice, never a page
    learnable: bool = False  # opened while the asset was still learning freely
    pages_from: int = 0  # arrival time before which it does not page
    acknowledged: bool = False  # cleared when it turns critical or gains a sensor
    verdict: Literal["fault", "normal"] | None = None
    note: str = ""
    owner: str = ""
    work_order: str = ""
    failure_code: str = ""

    @property
    def assignment(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ASSIGNMENT}

    @property
    def resting(self) -> bool:
        """Open with its alarm off: a return on the same sensors would continue it."""
        return self.end is None and self.quiet_since is not None

    @property
    def answered(self) -> bool:
        return bool(self.acknowledged or self.verdict or self.owner or self.work_order)

    @property
    def may_lapse(self) -> bool:
        return not (
            self.answered or self.critical or self.backlog or self.learnable or self.standing
        )

    def span(self, newest_seq: int) -> tuple[int, int]:
        return self.first_seq, newest_seq if self.last_seq is None else self.last_seq + 1

    @property
    def severity(self) -> Literal["warning", "critical"]:
        return "critical" if self.critical else "warning"
