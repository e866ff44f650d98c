"""The rule that tells a running machine from a stopped one."""

import re
from functools import reduce
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.monitor.readings import Readings

STOPPED, UNKNOWN, RUNNING = 0.0, 0.5, 1.0  # so that `and` is the least, and `or` the greatest

_COMPARISONS = {
    "<": np.less, "<=": np.less_equal, "==": np.equal,
    ">": np.greater, ">=": np.greater_equal, "!=": np.not_equal,
}  # fmt: skip
# A joining word counts only after a number, so a sensor's name may hold one.
_TERM = re.compile(
    r"(.*?\S)\s*(?<![<>=!])(>=|<=|==|!=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
    r"(?:\s+(and|or)\s+|$)",
    re.IGNORECASE,
)


class Term(NamedTuple):
    sensor: str
    comparison: str
    limit: float

    def judge(self, readings: Readings) -> Floats:
        if self.sensor not in readings.sensors:
            return np.full(len(readings), UNKNOWN)
        values = readings.values[:, readings.sensors.index(self.sensor)]
        return np.where(
            np.isnan(values), UNKNOWN, _COMPARISONS[self.comparison](values, self.limit)
        )


class RunningRule(NamedTuple):
    alternatives: tuple[tuple[Term, ...], ...]  # it holds if every term of any one does

    @property
    def sensors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.sensor for terms in self.alternatives for term in terms))

    def judge(self, readings: Readings) -> Floats:
        """For each reading. It is unknown where the answer turns on a missing value."""
        each = (
            reduce(np.minimum, [term.judge(readings) for term in terms])
            for terms in self.alternatives
        )
        verdicts: Floats = reduce(np.maximum, each)
        return verdicts


def parse_rule(text: str) -> RunningRule:
    alternatives: list[tuple[Term, ...]] = []
    rest, joint = text.strip(), "or"
    while joint:
        if not (match := _TERM.match(rest)):
            raise ValueError(
                "write a sensor, a comparison and a number, such as 'speed > 100'. "
                "Join several with 'and' or 'or'"
            )
        earlier = alternatives.pop() if joint == "and" else ()
        alternatives.append((*earlier, Term(match[1], match[2], float(match[3]))))
        rest, joint = rest[match.end() :], (match[4] or "").lower()
    return RunningRule(tuple(alternatives))
