"""The one assembler: pieces in, whole readings out. Pure, so that a commit can run it again.

A vector closes when every known sensor has arrived, when a later one opens, or at its deadline.
Pieces no newer than the last closed vector are resends or stragglers. Where they make a whole
reading it is passed on, for the store to call a duplicate or late. Otherwise they are dropped:
filled in a second time they could differ from the first, and so be counted twice.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tailchain.errors import TooLarge
from tailchain.ingest.assembly import streak
from tailchain.ingest.assembly.admission import Refusal, from_owners, not_yet_stored, within_limit
from tailchain.ingest.assembly.grouping import Piece, group, in_time_order
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Pieces
from tailchain.ingest.assembly.timeline import Pending, Timeline, Vector, dump, load
from tailchain.limits import MAX_VALUES
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.stream.arrival import PATIENCE, corrects, keeps_pace

MAX_OPEN_VALUES = 16_384  # past this, the oldest vectors close early
_FORGET = 60 * 86400 * SECOND

Row = tuple[int, dict[str, float]]


class Assembled(NamedTuple):
    pending: Pending
    readings: Readings | None
    deadline: int | None
    refusals: list[Refusal]


def assemble(
    pending: Pending,
    batches: Sequence[Pieces],
    now: int,
    watched: Sequence[str],
    mapping: Mapping,
    *,
    patient: bool = False,
) -> Assembled:
    """`watched` are the asset's sensors so far.

    With `patient`, for senders whose requests overtake each other, a later time closes nothing.
    """
    if len(batches) == 1 and (longer := streak.continued(pending.streak, batches[0], now, patient)):
        return Assembled(Pending(pending.timeline, longer), batches[0].readings, None, [])
    timeline, refusals = load(pending.timeline), list[Refusal]()
    streak.take_in(timeline, pending.streak)
    oldest = timeline.before - _FORGET
    timeline.latest = {name: s for name, s in timeline.latest.items() if s.time >= oldest}
    batches = within_limit(timeline, watched, batches, refusals)
    batches = from_owners(timeline, not_yet_stored(timeline, batches), now, refusals)
    assembler = _Assembler(timeline, mapping, now, patient)
    readings = assembler.take(batches)
    if dropped := assembler.dropped:
        reason = (
            f"values of {', '.join(list(dropped)[:3])} came after their readings were "
            "closed. Unless they were resends, see wait_seconds under [mapping]"
        )
        refusals.append(Refusal(reason, dropped.total()))
    deadline = min((vector.deadline for vector in timeline.open), default=None)
    return Assembled(Pending(dump(timeline), assembler.streak), readings, deadline, refusals)


def expire(pending: Pending, now: int, watched: Sequence[str], mapping: Mapping) -> Assembled:
    """Close what is past its deadline."""
    return assemble(pending, [], now, watched, mapping, patient=True)


def held_ages(timeline: bytes, mapping: Mapping) -> dict[str, float]:
    """How old each held value was in the newest assembled reading, in seconds."""
    return {name: age / SECOND for name, age in load(timeline).ages(mapping.hold).items()}


class _Assembler:
    def __init__(self, timeline: Timeline, mapping: Mapping, now: int, patient: bool) -> None:
        self.timeline = timeline
        self.dropped = Counter[str]()  # values that came after their vector had closed
        self.streak = b""
        self._now = now
        self._patient = patient
        self._hold = mapping.hold
        self._together = round(mapping.together_seconds * SECOND)
        # A first reading cannot know that it is complete, and somebody is watching for it.
        wait = mapping.wait_seconds / (1 if timeline.latest or patient else 3)
        self._deadline = now + round(wait * SECOND)
        self._rows: list[Row] = []

    def take(self, batches: Sequence[Pieces]) -> Readings | None:
        timeline = self.timeline
        past = in_time_order([batch for batch in batches if batch.past], 0)
        batches = [batch for batch in batches if not batch.past]
        if len(batches) == 1 and not past and self._is_whole(batches[0].readings):
            self.streak = streak.begun(timeline, batches[0], self._now, self._patient) or b""
            if self.streak:
                return batches[0].readings

        pieces = in_time_order(batches, max([timeline.closed, *(v.end for v in timeline.open)]))
        if pieces and self._clock_stepped_back(pieces[0][0], pieces[-1][0]):
            self._close(len(timeline.open))
            timeline.rewind(pieces[0][0])
        self._take_old([piece for piece in pieces if piece[0] <= timeline.closed])
        new = [piece for piece in pieces if piece[0] > timeline.closed]
        group(timeline.open, new, self._together, self._deadline)
        self._close_what_is_ready()
        return _as_readings(self._rows + [(time, values) for time, _, values in past])

    def _expected(self, time: int) -> set[str]:
        return {
            name
            for name, sensor in self.timeline.latest.items()
            if time - sensor.time <= self._together or time - sensor.time <= sensor.hold(self._hold)
        }

    def _is_whole(self, readings: Readings) -> bool:
        if self.timeline.open:
            return False
        expected = self._expected(self.timeline.closed)
        known = expected if self._patient else self.timeline.latest or len(readings) > 1
        return bool(known) and expected.issubset(readings.sensors)

    def _clock_stepped_back(self, oldest: int, newest: int) -> bool:
        """Whether old pieces are the start of new data, rather than resends."""
        timeline = self.timeline
        if newest > timeline.closed:
            timeline.stall = None
            return False
        # No vector was ever closed before `since`, nor between the last two.
        unvisited = newest < timeline.since or timeline.before < oldest
        stray = unvisited and timeline.closed - newest > PATIENCE
        if stray or corrects(newest, timeline.closed, self._now):
            return True
        began, newest_then = timeline.stall = timeline.stall or (self._now, newest)
        if self._now - began <= PATIENCE:
            return False
        timeline.stall = (self._now, newest)
        advanced, waited = float(newest - newest_then), float(self._now - began)
        return keeps_pace(advanced, waited) and oldest < timeline.before

    def _take_old(self, pieces: list[Piece]) -> None:
        vectors: list[Vector] = []
        group(vectors, pieces, self._together, 0)
        self._check_size(vectors)
        latest = self.timeline.latest
        for vector in vectors:
            if self._expected(vector.time) <= vector.values.keys():
                self._rows.append((vector.time, vector.values))
                continue
            for name, value in vector.values.items():
                self.dropped[name] += 1
                if name not in latest or latest[name].time < vector.time:
                    self.timeline.remember(name, vector.time, value).lags = True

    def _close_what_is_ready(self) -> None:
        timeline = self.timeline
        vectors = timeline.open
        self._check_size(vectors)
        reached = {name: at for at, vector in enumerate(vectors) for name in vector.values}
        expected = self._expected(timeline.closed)
        due = max((at + 1 for at, v in enumerate(vectors) if v.deadline <= self._now), default=0)
        size = sum(len(vector.values) for vector in vectors[due:])
        while size > MAX_OPEN_VALUES:
            size -= len(vectors[due].values)
            due += 1

        def passed_by(names: set[str]) -> int:
            return min((reached.get(name, -1) + 1 for name in names), default=len(vectors))

        # Until a vector has closed, nobody knows which sensors there are.
        if self._patient:
            due = self._unbroken_from(due, expected | reached.keys()) if expected else due
        else:
            if expected or len(vectors) > 1:
                due = max(due, passed_by(expected | reached.keys()))
            lagging = {name for name in expected if timeline.latest[name].lags}
            due = max(due, min(len(vectors) - 1, passed_by(lagging)))
        self._close(due)

    def _unbroken_from(self, start: int, names: set[str]) -> int:
        """Where the vectors stop being whole, or one seems to have overtaken another."""
        timeline = self.timeline
        ends = [timeline.before, timeline.closed, *(vector.end for vector in timeline.open)]
        for at in range(start, len(timeline.open)):
            if streak.leaves_a_hole(*ends[at : at + 3]) or names - timeline.open[at].values.keys():
                return at
        return len(timeline.open)

    def _check_size(self, vectors: list[Vector]) -> None:
        names = set(self.timeline.latest).union(*(vector.values for vector in vectors))
        if len(vectors) * len(names) > 2 * MAX_VALUES:
            raise TooLarge(f"the request makes more than {2 * MAX_VALUES:,} values; send less")

    def _close(self, count: int) -> None:
        timeline = self.timeline
        for vector in timeline.open[:count]:
            if not all(map(math.isnan, vector.values.values())):
                self._rows.append(
                    (vector.time, timeline.held(vector.end, self._hold) | vector.values)
                )
            for name, value in vector.values.items():
                timeline.remember(name, vector.end, value)
            timeline.advance(vector.time, vector.end)
        del timeline.open[:count]


def _as_readings(rows: list[Row]) -> Readings | None:
    if not rows:
        return None
    sensors = tuple(dict.fromkeys(name for _, values in rows for name in values))
    table = np.array([[values.get(name, math.nan) for name in sensors] for _, values in rows])
    return Readings(sensors, np.array([time for time, _ in rows], np.int64), table)
