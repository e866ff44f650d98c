"""What was concluded of each sensor."""

from dataclasses import dataclass

import numpy as np

from tailchain.advice.sensitivity import smallest_changes
from tailchain.advice.study import Study
from tailchain.detection.arrays import Bools, Floats
from tailchain.monitor.unwatched import unwatched_sensors
from tailchain.words.sentences import count, duration

_SLOW = 2.5  # readings from one value to the next
_CODES_NAMED = 3


@dataclass(frozen=True, slots=True)
class SensorAdvice:
    sensor: str
    kind: str  # plain, counter, angle, row_number, switch, constant or empty
    watched: bool
    smallest_change: float | None  # for a counter, in its rate in an hour
    codes: tuple[float, ...]  # that it gave for "no data", the commonest first
    remarks: tuple[str, ...]


def advise_on_sensors(study: Study) -> tuple[SensorAdvice, ...]:
    summary, changes, found = study.model.summary, smallest_changes(study.model), []
    unwatched = unwatched_sensors(study.sensors, summary, study.settings)
    leaders = {each.sensor: each.follows for each in summary.kinds if each.follows}
    turns = {each.sensor: each.turn for each in summary.kinds}
    for name, given, coded in zip(study.sensors, study.given.T, study.coded.T, strict=True):
        usable = ~np.isnan(given) & ~coded
        kind = study.kinds.get(name) or _kind_of(given[usable & ~study.stopped])
        codes, counts = np.unique(given[coded], return_counts=True)
        codes = codes[np.argsort(-counts)][:_CODES_NAMED]
        remarks = {
            f"not watched: {unwatched.get(name)}": name in unwatched,
            "a condition, so never blamed": name in study.settings.context,
            "watched by its rate in an hour": kind == "counter",
            f"wraps at {'360°' if turns.get(name) == 360 else '2π'}": kind == "angle",
            f"turns with {leaders.get(name)}": name in leaders,
            "any change will alarm": kind == "constant" and name in changes,
            f"reads {' or '.join(f'{code:.10g}' for code in codes)} for no data, in "
            f"{_share(coded, len(study.times))}": coded.any(),
        }
        said = (*(text for text, holds in remarks.items() if holds), *_pace(given, study))
        change = None if kind in ("constant", "switch") else changes.get(name)
        watched = name not in unwatched
        found.append(SensorAdvice(name, kind, watched, change, tuple(codes.tolist()), said))
    return tuple(found)


def _kind_of(values: Floats) -> str:
    return {0: "empty", 1: "constant", 2: "switch"}.get(len(np.unique(values)), "plain")


def _pace(given: Floats, study: Study) -> list[str]:
    """A slow sensor's values are spread evenly and thinly. A patchy one's come together."""
    rows = np.flatnonzero(~np.isnan(given))
    if len(rows) > 2 and np.log(np.diff(rows)).mean() > np.log(_SLOW):
        return [f"slow: a value every {duration(study.period * np.diff(rows).mean())}"]
    return [f"missing in {_share(np.isnan(given), len(study.times))}"] * (
        0 < len(rows) < len(given)
    )


def _share(sampled: Bools, readings: int) -> str:
    if sampled.mean() < 0.01:
        return count(round(float(sampled.mean()) * readings), "reading")
    return f"{sampled.mean():.0%} of the readings"
