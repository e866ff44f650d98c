"""An alarm episode: one stretch of abnormal readings, and what people said about it."""

from dataclasses import dataclass
from typing import Literal

from tailchain.monitor.readings import SECOND
from tailchain.monitor.results import Contributor

# Readings that arrive this long after their timestamps may be a backlog being uploaded...
DELAY = 600 * SECOND
# ...so their episode pages only if it is still open this long after it was noticed.
UPLOAD_GRACE = 120 * SECOND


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
    last_seq: int | None = None
    critical: bool = False
    backlog: bool = False  # made of late readings
    past: bool = False  # found in a backlog: it gives a notice, never a page
    learnable: bool = False  # opened while the asset was still learning freely
    pages_from: int = 0  # arrival time before which it does not page
    acknowledged: bool = False  # cleared when it turns critical or gains a sensor
    verdict: Literal["fault", "normal"] | None = None
    note: str = ""

    @property
    def severity(self) -> Literal["warning", "critical"]:
        return "critical" if self.critical else "warning"
