"""One Sparkplug device, or a node's own metrics: from changes reported by exception to pieces."""

import math
from collections import defaultdict, deque
from statistics import median
from typing import NamedTuple

from tailchain.errors import BadInput
from tailchain.ingest.formats.mqtt.sparkplug_payload import Metric, as_number, is_number
from tailchain.ingest.holds import SHORTEST_HOLD
from tailchain.monitor.readings import SECOND

_HOUSEKEEPING = ("Node Control/", "Device Control/", "Node Info/", "Device Info/", "Properties/")
_MAX_METRICS = 100_000
_SHORTEST_QUIET = 60 * SECOND
_CLOCK_STEP = 60 * SECOND
_CELLS_FOR_A_CHANGE = 16  # how far history may swell as its changes become whole readings

Values = dict[str, float]


class Update(NamedTuple):
    time: int
    values: Values
    past: bool = False


class Device:
    def __init__(self, together: int) -> None:
        self.alive = False
        self.unknown = 0  # values in the latest message that only a birth could explain
        self._together = together
        self._names: dict[int | None, str] = {}  # by alias
        self._types: dict[str, int] = {}
        self._values: Values = {}
        self._past: Values = {}  # as they stood at the latest historical value
        self._passed_on: dict[str, int] = {}  # when each value last was
        self._whole_at = 0  # when all of them last were
        self._ahead = 0  # of the time of arrival, by the node's clock
        self._heard = self._repeated = 0
        self._intervals: deque[int] = deque(maxlen=9)

    def birth(self, metrics: list[Metric], time: int, arrived: int) -> list[Update]:
        """A birth's values hold now, however long ago each last changed."""
        self._names = {each.alias: each.name for each in metrics if each.name}
        self._names.pop(None, None)
        self._types = {each.name: each.data_type for each in metrics}
        self._past, self._values = self._values, {}
        self._passed_on.clear()
        live, history = self._changes(metrics, time)
        for at in sorted(live):
            self._values |= live[at]
        self._hear(time, arrived)
        gone = dict.fromkeys(self._past.keys() - self._values.keys(), math.nan)
        return [self._whole(gone | self._values, time), *self._history(history)]

    def data(self, metrics: list[Metric], time: int, arrived: int) -> list[Update]:
        live, history = self._changes(metrics, time)
        self._hear(time, arrived)
        if time < self._whole_at - _CLOCK_STEP:
            self._whole_at = 0
        # A change may be stamped just before the birth or the repeat that it overrules.
        changes: defaultdict[int, Values] = defaultdict(dict)
        for at in sorted(live):
            changes[max(at, self._whole_at + 1)] |= live[at]
            self._values |= live[at]
            self._passed_on |= dict.fromkeys(live[at], time)
        if changes:  # Silence means unchanged, so no value's hold may run out.
            oldest = time - max(SHORTEST_HOLD // 2, self._quiet())
            fading = [name for name, at in self._passed_on.items() if at < oldest]
            changes[min(changes)] |= {name: self._values[name] for name in fading}
            self._passed_on |= dict.fromkeys(fading, time)
        return [*(Update(*change) for change in changes.items()), *self._history(history)]

    def death(self, arrived: int) -> list[Update]:
        """A node's death was written when it connected, so its own time is of no use."""
        ended = dict.fromkeys(self._passed_on, math.nan)
        self.alive, self._passed_on = False, {}
        return [Update(arrived + self._ahead, ended)]

    def repeat(self, now: int) -> list[Update]:
        """The unchanged values of a device that is alive, but has been unusually quiet."""
        if not self.alive or now - max(self._heard, self._repeated) < self._quiet():
            return []
        self._repeated = now
        return [
            self._whole({name: self._values[name] for name in self._passed_on}, now + self._ahead)
        ]

    def _quiet(self) -> int:
        return max(_SHORTEST_QUIET, 3 * int(median(self._intervals or [0])))

    def _hear(self, time: int, arrived: int) -> None:
        self.alive, self._ahead = True, time - arrived
        if arrived - self._heard >= SECOND:  # closer messages are one report
            if self._heard:
                self._intervals.append(arrived - self._heard)
            self._heard = arrived

    def _whole(self, values: Values, time: int) -> Update:
        self._whole_at = time
        self._passed_on |= dict.fromkeys(values.keys() & self._values.keys(), time)
        return Update(time, values)

    def _changes(self, metrics: list[Metric], time: int) -> tuple[dict[int, Values], ...]:
        """The live values and the historical ones, each by time."""
        if len(self._types) > _MAX_METRICS:
            raise BadInput(f"a device has at most {_MAX_METRICS:,} metrics")
        found: tuple[dict[int, Values], ...] = (defaultdict(dict), defaultdict(dict))
        self.unknown = 0
        for metric in metrics:
            name = metric.name
            if not name and metric.alias in self._names:
                name = self._names[metric.alias] + metric.member
            if metric.sent is None or name == "bdSeq" or name.startswith(_HOUSEKEEPING):
                continue
            data_type = metric.data_type or self._types.get(name)
            if not (name and data_type):
                self.unknown += 1
            elif is_number(data_type):
                self._types[name] = data_type
                value = as_number(metric.sent, data_type)
                found[metric.historical][metric.time or time][name] = value
        return found

    def _history(self, changes: dict[int, Values]) -> list[Update]:
        """Whole readings, which leave the current values alone."""
        moments: list[tuple[int, Values]] = []
        for time in sorted(changes):
            if not moments or time - moments[-1][0] > self._together:
                moments.append((time, {}))
            moments[-1][1].update(changes[time])
        width = len(set(self._past).union(*changes.values()))
        room = _CELLS_FOR_A_CHANGE * sum(map(len, changes.values()))
        step = math.ceil(len(moments) * width / max(room, 1))
        updates = []
        for left, (time, values) in zip(reversed(range(len(moments))), moments, strict=True):
            self._past |= values
            if left % step == 0:
                updates.append(Update(time, dict(self._past), past=True))
        return updates
