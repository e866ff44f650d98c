"""Results as the API gives them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal, cast

import msgspec
import numpy as np

from tailchain.monitor.readings import to_datetime
from tailchain.monitor.results import RESULT, Contributor, Results, Status

_STATUSES = [status.name for status in Status]
_EPOCH = to_datetime(0)
# NumPy makes timedeltas several times faster than Python does.
_WITH_DURATIONS = np.dtype(
    [(name, "<m8[us]" if name == "time" else kind) for name, kind, *_ in RESULT.descr]
)
_FLAGS = (False, True, None)  # by 0, 1 and -1


@dataclass(slots=True)
class Result:
    timestamp: datetime | None
    status: Literal["scored", "warming_up", "stopped", "duplicate", "late", "rejected"]
    distance: float | None = None  # NaN is written as null
    p_value: float | None = None
    in_chain: bool | None = None
    alarm: bool | None = None
    drift: bool | None = None
    unfamiliar: bool | None = None
    contributors: Sequence[Contributor] = ()
    model_version: int | None = None
    error: str | None = None


# The schema needs a dataclass, but a struct is made and written several times faster.
_QuickResult = cast(
    type[Result],
    msgspec.defstruct("Result", [(each.name, each.type) for each in fields(Result)], gc=False),
)


def result_views(results: Results) -> list[Result]:
    contributors = results.contributors() if len(results.contributions) else {}
    return [
        _QuickResult(
            _EPOCH + time,
            _STATUSES[status],
            distance,
            p_value,
            _FLAGS[in_chain],
            alarm,
            drift,
            unfamiliar,
            contributors.get(row, ()),
            version or None,
            None,
        )
        for row, (
            time,
            p_value,
            distance,
            version,
            status,
            in_chain,
            alarm,
            drift,
            unfamiliar,
        ) in enumerate(results.rows.view(_WITH_DURATIONS).tolist())
    ]


def with_rejected(results: list[Result], errors: dict[int, str]) -> list[Result]:
    """Put each rejected row back in its place among the others."""
    if not errors:
        return results
    good = iter(results)
    return [
        Result(None, "rejected", error=errors[row]) if row in errors else next(good)
        for row in range(len(results) + len(errors))
    ]
