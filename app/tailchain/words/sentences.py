"""Numbers, durations and episodes in plain words."""

import math
from collections.abc import Sequence

import numpy as np

from tailchain.monitor.episodes import Episode
from tailchain.monitor.results import Contributor, Results, Status, contributions_of
from tailchain.monitor.wording import TIME_UNITS

_NAMED = 3


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def numbers(*values: float) -> list[str]:
    """Three significant digits, or as many as it takes to tell the values apart."""
    largest, gap = max(map(abs, values)), max(values) - min(values)
    if not 1e-4 <= largest < 1e15:
        digits = 3 if gap == 0 else min(max(2 + math.ceil(math.log10(largest / gap)), 3), 17)
        return [f"{value:.{digits}g}" for value in values]
    places = 2 - math.floor(math.log10(largest))
    if gap > 0:
        places = max(places, min(1 - math.floor(math.log10(gap)), places + 14))
    return [f"{value:z,.{max(places, 0)}f}" for value in values]


def duration(seconds: float) -> str:
    size, unit = next((each for each in TIME_UNITS if seconds >= 2 * each[0]), TIME_UNITS[-1])
    return f"{seconds / size:,.0f} {unit}" if seconds >= 1 else "under 1 s"


def differences(parts: Sequence[Contributor], verb: str = "is") -> str:
    """Such as "flow is low (31.0, expected 40.2) and current is high (19.4, expected 18.0)"."""
    clauses = []
    for part in parts[:_NAMED]:
        value, expected = numbers(part.value, part.expected)
        side = "high" if part.value > part.expected else "low"
        side = "unsteady" if value == expected else side
        clauses.append(f"{part.sensor} {verb} {side} ({value}, expected {expected})")
    if len(parts) > _NAMED:
        clauses.append(f"{len(parts) - _NAMED} more moved too")
    return " and ".join(filter(None, [", ".join(clauses[:-1]), *clauses[-1:]]))


def at_the_peak(episode: Episode) -> str:
    """The peak is the reading that lay furthest beyond the alarm threshold."""
    lead = "At its peak so far" if episode.end is None else "At its peak"
    return f"{lead}, {differences(episode.contributors, 'was') or 'no one sensor was to blame'}."


def latest_blame(results: Results) -> list[Contributor]:
    """The contributors to the latest live reading, if it is in alarm."""
    live = np.flatnonzero(results.rows["status"] != Status.late)[-1:]
    latest = live[results.rows["alarm"][live]]
    own = contributions_of(results.contributions, latest)
    return Results(results.rows[latest], own, results.sensors).contributors().get(0, [])


def right_now(blame: Sequence[Contributor]) -> str:
    return f"In the latest reading, {differences(blame) or 'no sensor stands out'}."
