"""Everything the monitor remembers about one asset, split by how often it changes.

`step` and `apply` never change a state: they return a new one that shares every untouched part.
So `new.current is old.current` tells a store that it need not write that part.
"""

from dataclasses import dataclass, field

import numpy as np

from tailchain.detection.arrays import Records
from tailchain.monitor.episodes import Episode

MAX_EPISODES = 100
MAX_LOG_ENTRIES = 200
MAX_UNDO_STEPS = 10
MAX_SPANS = 64

# Changes with every reading, so it is kept small.
LIVE = np.dtype(
    [
        ("readings", "<i8"),  # distinct readings taken, history aside
        ("scored", "<i8"),
        ("small_p", "<i8"),  # those with p < 0.01
        ("unchained", "<i8"),
        ("seq", "<i8"),  # readings offered to the window, history included: the window's clock
        ("time", "<i8"),  # of the latest reading that was not late; the next six are its result
        ("p_value", "<f8"),
        ("distance", "<f4"),
        ("status", "u1"),
        ("in_chain", "i1"),
        ("unfamiliar", "?"),
        ("open", "u1", 2),  # whether an episode is open in the live lane, and in the backlog's
        ("quiet", "<u2", 2),  # readings since the last one that held an episode open
        ("patience", "<u2", 2),  # how many such readings close it; 0 before the first episode
        ("lasting", "u1", 2),  # whether only the smoothed view can see it
        ("transit", "u1", 2),  # readings until the smoother has followed a change of mode
        ("strength", "<f4", 2),  # the open episode's usual level of late
        ("admitted", "<u4"),  # rows handed to the window; this and the next wrap around
        ("surprises", "<u4"),  # unusual readings outside episodes
        ("period", "<f4"),  # seconds between readings
        ("running_seconds", "<f8"),  # since learning began; negative during a run-in
        ("checked", "<f4"),  # recent readings outside episodes, fading with age
        ("checked_small", "<f4"),  # those with p < 0.01
    ]
)

GAPS = 8
CLOCK = np.dtype(
    [
        ("seen", "<i8"),
        ("after_history", "<i8"),  # 1 until the first live reading
        ("newest", "<i8"),
        ("before_leap", "<i8"),  # where to return if a forward leap is not confirmed
        ("since_leap", "<i8"),
        ("last_late", "<i8"),
        ("late_run", "<i8"),
        ("since_late", "<i8"),
        ("period", "<f8"),  # the mean time between readings
        ("pace", "<f8"),  # the same, not counting readings that share a timestamp
        ("gap_count", "<i8"),
        ("gaps", "<i8", (GAPS, 2)),  # the latest silences, which a backlog may fill
        # One for each lane:
        ("smoothed", "<i8", 2),  # readings in the smoother since it restarted
        ("steady", "<i8", 2),  # readings since a sensor went missing or came back
        ("stopped", "<i8", 2),  # 1 while stopped, 2 while settling
        ("started_at", "<i8", 2),
    ]
)

# One for each lane (live, backlog) and sensor.
TREND = np.dtype(
    [
        ("last", "<f8"),
        ("mean", "<f8"),
        ("spread", "<f8"),  # mean square of the steps away from `mean`
        ("largest", "<f8"),  # such square in the current stretch of readings
        ("seen", "<i4"),
        ("repeats", "<i4"),
        ("absent", "<i4"),
    ]
)

Span = tuple[int, int]  # start included, end excluded


@dataclass(frozen=True, slots=True)
class Rules:
    """Which of the window's rows may serve as the reference. Spans are in `seq` unless noted."""

    start: int = 0  # the last overhaul
    baseline: tuple[Span, ...] = ()
    old_baseline: tuple[Span, ...] = ()  # the one before the last overhaul
    accepted: tuple[Span, ...] = ()
    unlearnt: tuple[Span, ...] = ()
    excluded: tuple[Span, ...] = ()  # in time
    history_rows: int = 0
    history_period: float = 0.0  # seconds


@dataclass(frozen=True, slots=True)
class LogEntry:
    time: int
    action: str
    summary: str
    note: str = ""
    episode: int | None = None


@dataclass(frozen=True, slots=True)
class UndoStep:
    action: str
    rules: Rules  # as they were before it
    seq: int
    running_seconds: float
    episodes: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Archive:
    """The long part, which changes when an episode ends or someone acts. Oldest first."""

    episodes: tuple[Episode, ...] = ()  # closed ones
    log: tuple[LogEntry, ...] = ()
    undo: tuple[UndoStep, ...] = ()


@dataclass(frozen=True, slots=True)
class Current:
    """The short part. With `live`, it is all that a status needs."""

    sensors: tuple[str, ...] = ()  # only ever appended to
    episode: Episode | None = None
    backlog_episode: Episode | None = None
    last_episode: Episode | None = None  # the latest to close, past ones aside
    last_past_episode: Episode | None = None
    episodes_total: int = 0
    past_episodes_total: int = 0
    confirmed_total: int = 0
    missing: tuple[str, ...] = ()
    stuck: tuple[str, ...] = ()
    muted_until: int = 0  # arrival time
    frozen: bool = False
    rules: Rules = Rules()
    revision: int = 0  # rises whenever a fit already under way must not be published
    quiet_until_revision: int = 0  # no episode opens under a model older than this


@dataclass(frozen=True, slots=True)
class State:
    live: Records = field(default_factory=lambda: np.zeros(1, LIVE))
    # These two change with every reading too, but `catch_up` can rebuild them from an older copy.
    clock: Records = field(default_factory=lambda: np.zeros(1, CLOCK))
    trends: Records = field(default_factory=lambda: np.zeros((2, 0), TREND))
    current: Current = Current()
    ledger: Archive = Archive()

    def episodes(self) -> list[Episode]:
        """Every remembered episode, open ones included, oldest first."""
        still_open = (self.current.backlog_episode, self.current.episode)
        return sorted((*self.ledger.episodes, *filter(None, still_open)), key=lambda e: e.id)
