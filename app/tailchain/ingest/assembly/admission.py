"""Which of a request's values may join an asset at all."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from tailchain.ingest.assembly.pieces import TELL_APART, Pieces
from tailchain.ingest.assembly.timeline import Owner, Timeline
from tailchain.limits import EARLIEST_TIME
from tailchain.monitor.readings import MAX_SENSORS, SECOND, Readings

OWNED_FOR = 3600 * SECOND


class Refusal(NamedTuple):
    reason: str
    amount: int


def within_limit(
    timeline: Timeline, watched: Sequence[str], batches: Sequence[Pieces], refusals: list[Refusal]
) -> Sequence[Pieces]:
    """Leave out the sensors that the asset has no room for. `watched` are those it already has."""
    waiting = (vector.values for vector in timeline.open)
    arriving = (batch.readings.sensors for batch in batches)
    names = dict.fromkeys(chain(watched, timeline.latest, *waiting, *arriving))
    if len(names) <= MAX_SENSORS:
        return batches
    excess = set(islice(names, MAX_SENSORS, None))
    count = 0
    # Another source may have filled the asset while these were waiting.
    for name in excess & timeline.latest.keys():
        del timeline.latest[name]
    for vector in timeline.open:
        for name in excess & vector.values.keys():
            del vector.values[name]
            count += 1
    kept = []
    for batch in batches:
        readings = batch.readings
        columns = [at for at, name in enumerate(readings.sensors) if name not in excess]
        count += len(readings) * (len(readings.sensors) - len(columns))
        if columns:
            sensors = tuple(readings.sensors[at] for at in columns)
            values = np.ascontiguousarray(readings.values[:, columns])
            kept.append(replace(batch, readings=Readings(sensors, readings.times, values)))
    if count:
        reason = (
            f"an asset has at most {MAX_SENSORS:,} sensors, so {min(excess)[:60]!r} is left out"
            f"{f', with {len(excess) - 1:,} more' if len(excess) > 1 else ''}; check the mapping"
        )
        refusals.append(Refusal(reason, count))
    return kept


def from_owners(
    timeline: Timeline, batches: Sequence[Pieces], now: int, refusals: list[Refusal]
) -> list[Pieces]:
    """Keep each sensor to one series at a time, so that two machines are never mixed.

    A tag such as a batch number may change, and the new series then takes over. It is a rival if it
    comes from another host or runs alongside the owner.
    """
    owners = {name: each for name, each in timeline.owners.items() if now - each.heard < OWNED_FOR}
    timeline.owners = owners
    # The decoder has checked these against each other, value by value.
    present = {batch.series.tags for batch in batches if batch.series}
    kept = []
    for batch in batches:
        series, readings = batch.series, batch.readings
        if series is None:
            kept.append(batch)
            continue
        first, last = int(readings.times.min()), int(readings.times.max())
        taken = None
        for name in readings.sensors:
            owner = owners.get(name)
            if owner is None or owner.tags == series.tags:
                continue
            if owner.host and series.host and owner.host != series.host:
                taken = name
            elif owner.contested or (owner.tags not in present and first <= owner.time <= last):
                taken, owner.contested = name, True
        if taken is not None:
            reason = f"another series gives {taken[:50]!r}, so {series.text[:80]!r} is left out. "
            refusals.append(Refusal(reason + TELL_APART, len(readings)))
            continue
        kept.append(batch)
        for name in readings.sensors:
            owner = owners.get(name)
            if owner and owner.tags == series.tags:
                owner.time, owner.heard = last, now
            elif owner is None or owner.time < last:
                owners[name] = Owner(series.tags, series.host, last, now)
    return kept


def not_yet_stored(timeline: Timeline, batches: Sequence[Pieces]) -> Sequence[Pieces]:
    """Of what may be a resend, keep only the rows that are news for one of their sensors."""
    if not any(batch.resent for batch in batches):
        return batches
    newest = {name: sensor.time for name, sensor in timeline.latest.items()}
    newest |= {name: vector.end for vector in timeline.open for name in vector.values}
    kept = []
    for batch in batches:
        readings = batch.readings
        if batch.resent:
            stored = min(newest.get(name, EARLIEST_TIME - 1) for name in readings.sensors)
            readings = readings[np.flatnonzero(readings.times > stored)]
        if len(readings):
            kept.append(replace(batch, readings=readings))
    return kept
