"""Which pieces belong to the same reading."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import attrgetter, itemgetter

from tailchain.ingest.assembly.pieces import Pieces
from tailchain.ingest.assembly.timeline import Vector
from tailchain.monitor.readings import SECOND

# Values with no time of their own are one reading while they follow each other this closely.
_BURST = SECOND // 2
_NEARBY = 8  # how many vectors back to look, which keeps a flood at one time linear

Piece = tuple[int, bool, dict[str, float]]  # time, whether it was given, values
_TIME = attrgetter("time")


def in_time_order(batches: Sequence[Pieces], after: int) -> list[Piece]:
    """Times of arrival are moved past `after`, since replicas' clocks differ a little."""
    arrivals = [min(batch.readings.times.tolist()) for batch in batches if not batch.timed]
    shift = after + 1 - min(arrivals, default=after + 1)
    shift = shift if 0 < shift < 60 * SECOND else 0
    pieces: list[Piece] = []
    for batch in batches:
        sensors, timed = batch.readings.sensors, batch.timed
        for time, row in zip(
            batch.readings.times.tolist(), batch.readings.values.tolist(), strict=True
        ):
            moved, values = time if timed else time + shift, zip(sensors, row, strict=True)
            if batch.apart:
                pieces += [(moved, timed, {name: value}) for name, value in values]
            else:
                pieces.append((moved, timed, dict(values)))
    return sorted(pieces, key=itemgetter(0))


def group(vectors: list[Vector], pieces: Iterable[Piece], together: int, deadline: int) -> None:
    """Put each piece in a vector near its time that lacks its sensors, or else in a new one."""
    for time, timed, values in pieces:
        stop = bisect_right(vectors, time + together, key=_TIME)
        start = max(bisect_left(vectors, time - together, key=_TIME), stop - _NEARBY)
        if timed:
            near = vectors[start:stop]
            if len(near) > 1:
                near.sort(key=lambda vector: abs(vector.time - time))
            if any(v.time <= time <= v.end and _repeats(values, v.values) for v in near):
                continue
        else:
            near = [v for v in vectors[stop - 1 : stop] if time - v.end <= max(together, _BURST)]
        for vector in near:
            if vector.values.keys().isdisjoint(values) or (
                vector.time == time and _agrees(values, vector.values)
            ):
                vector.values.update(values)
                vector.end = max(vector.end, time)
                if time < vector.time:
                    vector.time = time
                    vectors[start:stop] = sorted(vectors[start:stop], key=_TIME)
                break
        else:
            at = bisect_right(vectors, time, key=_TIME)
            vectors.insert(at, Vector(time, time, deadline, dict(values)))


def _repeats(values: dict[str, float], others: dict[str, float]) -> bool:
    return values.keys() <= others.keys() and _agrees(values, others)


def _agrees(values: dict[str, float], others: dict[str, float]) -> bool:
    return all(
        others[name] == value or (math.isnan(value) and math.isnan(others[name]))
        for name, value in values.items()
        if name in others
    )
