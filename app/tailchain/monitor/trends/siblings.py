"""Like machines side by side: each is measured against what the others do in its conditions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.monitor.learning.eligibility import best
from tailchain.monitor.learning.window import priorities
from tailchain.monitor.readings import MAX_SENSORS
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.stream.tracking import columns_of
from tailchain.monitor.trends.expectation import Expectation, means_by
from tailchain.monitor.trends.outlook import rounded

_PROFILE_ROWS, _FEWEST_ROWS = 84, 6
_GROUP_ROWS, _POOL_ROWS = 12_000, 1024
_FOLDS = 4
_SPREADS = 1.5  # of an hour's mean among the siblings
_CROWD, _CROWD_SPREADS = 8, 4.0  # in so large a group, of the machines' own differences too


@dataclass(frozen=True, slots=True)
class Profile:
    """A sample of a machine's recent hours, in an order that makes any first few a fair one."""

    sensors: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    least_deviations: dict[str, float] = field(default_factory=dict)
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @staticmethod
    def of(sensors: tuple[str, ...], settings: AssetSettings, hours: Floats) -> Profile:
        sample = hours[np.argsort(priorities(np.arange(len(hours))))[:_PROFILE_ROWS]]
        return Profile(
            sensors, settings.context, settings.least_deviations, sample.astype(np.float32)
        )


@dataclass(frozen=True, slots=True)
class Difference:
    """On the sensor where a machine differs most."""

    asset: str
    sensor: str
    actual: float
    expected: float  # of its siblings, in the same conditions
    deviation: float
    size: float  # from 1, it stands out


def compare_siblings(profiles: Mapping[str, Profile]) -> list[Difference]:
    """Largest first. A machine is left out if it has too few hours, or no sensor in common."""
    members = {name: each for name, each in profiles.items() if len(each.values) >= _FEWEST_ROWS}
    if len(members) < 2:
        return []
    names = list(members)
    sensors, values, owners, least = _side_by_side(list(members.values()))
    if not sensors:
        return []
    context = np.isin(sensors, list({name for e in members.values() for name in e.context}))
    trusted = np.ones(len(names), np.bool_)
    deviations, sizes = _differences(values, owners, trusted, context, least)
    # One odd machine makes the others look a little odd, so they are measured again without it.
    worst = np.argsort(-sizes.max(axis=1))[: (len(names) - 1) // 2]
    trusted[worst] = sizes.max(axis=1)[worst] < 1
    if trusted.mean() < 0.98:
        deviations, sizes = _differences(values, owners, trusted, context, least)
    actual, found = means_by(owners, values), []
    for at, column in enumerate(sizes.argmax(axis=1).tolist()):
        if not np.isnan(off := deviations[at, column]):
            numbers = rounded(actual[at, column]), rounded(actual[at, column] - off), rounded(off)
            size = round(float(sizes[at, column]), 2)
            found.append(Difference(names[at], sensors[column], *numbers, size))
    return sorted(found, key=lambda each: -each.size)


def _side_by_side(profiles: list[Profile]) -> tuple[list[str], Floats, Ints, Floats]:
    """The sensors that many have, all rows, each row's machine, and each machine's least."""
    counts = Counter(name for each in profiles for name in each.sensors)
    shared = (name for name, count in counts.most_common(MAX_SENSORS) if count > 1)
    sensors = [name for name in shared if counts[name] >= len(profiles) / 4]
    rows, parts = max(_GROUP_ROWS // len(profiles), _FEWEST_ROWS), []
    for each in profiles:
        columns = columns_of(tuple(sensors), each.sensors)
        parts.append(np.where(columns >= 0, each.values[:rows, columns], np.nan))
    owners = np.repeat(np.arange(len(parts)), [len(each) for each in parts])
    least = [[each.least_deviations.get(name, 0.0) for name in sensors] for each in profiles]
    return sensors, np.vstack(parts, dtype=float), owners, np.array(least)


def _differences(
    values: Floats, owners: Ints, trusted: Bools, context: Bools, least: Floats
) -> tuple[Floats, Floats]:
    """No machine is among those that it is measured against."""
    folds = owners % (len(trusted) if len(trusted) < _CROWD else _FOLDS)
    expected, spreads = np.full((2, *values.shape), np.nan)
    for fold in range(folds.max() + 1):
        own = folds == fold
        pool = best(np.arange(len(values)), ~own & trusted[owners], _POOL_ROWS)
        if expectation := Expectation.of(values[pool], context):
            batches = np.unique(owners[own], return_inverse=True)[1]
            expected[own], spreads[own] = expectation.predict(values[own], batches)
    deviations = means_by(owners, values - expected)
    scales = np.where(least > 0, least, _SPREADS * means_by(owners, spreads))
    if len(trusted) >= _CROWD:
        known = (each[~np.isnan(each)] for each in np.abs(deviations).T)
        usual = np.array([np.median(each) if len(each) else 0 for each in known]) / 0.674
        scales = np.maximum(scales, _CROWD_SPREADS * usual)
    sizes = np.minimum(np.abs(deviations) / scales, 1e6)
    return deviations, np.where(np.isnan(sizes), -1.0, sizes)
