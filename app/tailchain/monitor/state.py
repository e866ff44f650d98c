"""Everything the monitor remembers about one asset, split by how often it changes.

`step` and `apply` never change a state: they return a new one that shares every untouched part.
So `new.current is old.current` tells a store that it need not write that part.
"""

from dataclasses import dataclass, field

import numpy as np

from tailchain.detection.arrays import Records
from tailchain.detection.tuning import VIEWS
from tailchain.monitor.episodes import Episode

MAX_EPISODES = 100  # closed ones that learning looks back on; older ones are retired
MAX_LOG_ENTRIES = 200
MAX_UNDO_STEPS = 20
MAX_SPANS = 64
MAX_OPEN_EPISODES = 8
MAX_STANDING = 8
DOUBTFUL = 32  # as the doubt in a running rule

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
        ("watched", "<i8"),  # live readings judged: the episodes' clock
        ("model_version", "<i4"),  # of the model whose findings the state has taken in
        ("quiet", "<u2", 2),  # in each lane, readings since the last one that held the alarm on
        ("transit", "u1", 2),  # readings until the smoother has followed a change of mode
        ("strength", "<f4", 2),  # that alarm's usual evidence of late
        ("blamed", "<i2", 2),  # the sensor that last held it on
        ("lasting", "u1", 2),  # whether only the smoothed view could see that
        ("spell", "<u4"),  # readings since the live alarm came on
        ("critical_share", "<f4"),  # of the live alarm's recent readings
        ("residual_level", "<f4"),  # the residual views' highest, as a share of their thresholds
        ("stretch", "<u4"),  # readings in the record's unfinished stretch
        ("stretch_alarmed", "?"),
        ("peaks", "<f4", len(VIEWS)),  # each distance view's, in that stretch
        ("admitted", "<u4"),  # rows handed to the window, modulo 2**32
        ("period", "<f4"),  # seconds between readings
        ("running_seconds", "<f8"),  # since learning began; negative during a run-in
        ("checked", "<f4"),  # recent readings outside episodes, fading with age
        ("checked_small", "<f4"),  # those with p < 0.01
        ("held_by", "<u4"),  # a bit for each sensor blamed in the live alarm's spell, modulo 32
        # Counts of the latest readings in a row, which stop at a cap:
        ("late_run", "u1"),
        ("unjudged", "u1"),  # running, but with no sensor that could tell
        ("doubt", "u1"),  # stopped, but perhaps only by the rule
        # In microseconds:
        ("arrived", "<f8"),  # when the latest live reading did
        ("trial_arrival", "<f8"),  # from this arrival and its timestamp, the sender's pace is tried
        ("trial_time", "<f8"),
        ("lag", "<f4"),  # of a sender that keeps pace far behind the present, or else zero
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
        ("overruled", "<i8"),  # how often arrival has decided, which `catch_up` cannot repeat
        ("gap_count", "<i8"),
        ("gaps", "<i8", (GAPS, 2)),  # the latest silences, which a backlog may fill
        # One for each lane:
        ("smoothed", "<i8", 2),  # readings in the smoother since it restarted
        ("steady", "<i8", 2),  # readings since a sensor went missing or came back
        ("stopped", "<i8", 2),  # 1 while stopped, 2 while settling
        ("started_at", "<i8", 2),
        ("hour", "<i8", 2),  # since 1970: the one being tallied
    ]
)

# What is tracked of each sensor from reading to reading, in each lane (live, backlog).
TRACKER = np.dtype(
    [
        ("last", "<f8"),
        ("mean", "<f8"),
        ("spread", "<f8"),  # mean square of the steps away from `mean`
        ("largest", "<f8"),  # such square in the current stretch of readings
        ("seen", "<i4"),
        ("repeats", "<i4"),
        ("absent", "<i4"),  # readings since it had a value
        ("time", "<i8"),  # of that value
        ("rate", "<f4"),  # of change, in an hour
        ("log_gap", "<f4"),  # the mean log of the readings between its values
        ("leapt", "?"),  # whether it jumped to the value that it now repeats
        # Of its values in the hour being tallied:
        ("total", "<f8"),
        ("tallied", "<u4"),
        ("low", "<f4"),
        ("high", "<f4"),
    ]
)

# One for each residual view and sensor.
AVERAGE = np.dtype([("mean", "<f4"), ("peak", "<f4")])  # the peak of the unfinished stretch

Span = tuple[int, int]  # start included, end excluded


@dataclass(frozen=True, slots=True)
class Standing:
    """A warning that nobody answered. It is learnt, and is drift until mended or accepted."""

    episode: int
    sensors: tuple[str, ...]
    spans: tuple[Span, ...]  # its own, after those of the episodes that it was a recurrence of
    last_seen: int  # the seq of the last fit that found it still there
    since: int  # when the first of those episodes started


@dataclass(frozen=True, slots=True)
class Excuse:
    """Accepted behaviour that no model has learnt yet."""

    sensors: tuple[str, ...]
    peak_distance: float
    revision: int


@dataclass(frozen=True, slots=True)
class Rules:
    """Which of the window's rows may serve as the reference. Spans are in `seq` unless noted."""

    start: int = 0  # the last overhaul
    baseline: tuple[Span, ...] = ()
    old_baseline: tuple[Span, ...] = ()  # the one before the last overhaul
    accepted: tuple[Span, ...] = ()
    unlearnt: tuple[Span, ...] = ()
    excluded: tuple[Span, ...] = ()  # in time
    included: tuple[Span, ...] = ()  # in time: history that is learnt though it looks suspect
    withdrawn: tuple[Span, ...] = ()  # history whose loading was undone
    history_rows: int = 0
    history_period: float = 0.0  # seconds


@dataclass(frozen=True, slots=True)
class LogEntry:
    time: int
    action: str
    summary: str
    note: str = ""
    episodes: tuple[int, ...] = ()
    id: int = 0  # counts from 1 within its asset
    undoes: int | None = None


@dataclass(frozen=True, slots=True)
class UndoStep:
    action: str
    rules: Rules  # this and the next five are as they were before it
    seq: int
    running_seconds: float
    readings: int
    episodes: tuple[Episode, ...]  # that it changed
    standing: tuple[Standing, ...]  # that it ended
    spans: tuple[Span, ...]  # that it added to the rules
    entry: int  # in the log, which may have dropped it since
    summary: str


@dataclass(frozen=True, slots=True)
class Archive:
    """The long part, which changes when an episode ends or someone acts. Oldest first."""

    episodes: tuple[Episode, ...] = ()  # closed ones
    log: tuple[LogEntry, ...] = ()
    undo: tuple[UndoStep, ...] = ()
    retired: tuple[Episode, ...] = ()  # gone from `episodes`, for the state's keeper to take away
    retired_until: int | None = None  # the latest start of any that ever was


@dataclass(frozen=True, slots=True)
class Current:
    """The short part. With `live`, it is all that a status needs."""

    sensors: tuple[str, ...] = ()  # only ever appended to
    open_episodes: tuple[Episode, ...] = ()  # in each lane, all but at most one are resting
    last_episode: Episode | None = None  # the latest to close, past ones aside
    last_past_episode: Episode | None = None
    episodes_total: int = 0
    past_episodes_total: int = 0
    confirmed_total: int = 0
    alarm_readings: int = 0  # of the finished spells of episodes not confirmed as faults
    standing: tuple[Standing, ...] = ()
    missing: tuple[str, ...] = ()
    stuck: tuple[str, ...] = ()
    muted_until: int = 0  # arrival time
    clock_stepped_at: int = 0  # arrival time
    rules: Rules = Rules()
    revision: int = 0  # rises whenever a fit already under way must not be published
    excuses: tuple[Excuse, ...] = ()

    def sounding(self, backlog: bool = False) -> Episode | None:
        """The episode whose alarm is on."""
        for episode in self.open_episodes:
            if episode.backlog == backlog and not episode.resting:
                return episode
        return None

    @property
    def episode(self) -> Episode | None:
        """The open episode that most needs a person."""
        live = [each for each in self.open_episodes if not each.past]
        return max(live, key=lambda each: (not each.resting, each.critical, each.id), default=None)


@dataclass(frozen=True, slots=True)
class State:
    live: Records = field(default_factory=lambda: np.zeros(1, LIVE))
    # These two change with every reading too, but `catch_up` can rebuild them from an older copy.
    clock: Records = field(default_factory=lambda: np.zeros(1, CLOCK))
    trackers: Records = field(default_factory=lambda: np.zeros((2, 0), TRACKER))
    averages: Records = field(default_factory=lambda: np.zeros((0, 0), AVERAGE))
    current: Current = Current()
    archive: Archive = Archive()

    def episodes(self) -> list[Episode]:
        """Every remembered episode, open ones included, oldest first."""
        return sorted((*self.archive.episodes, *self.current.open_episodes), key=lambda e: e.id)
