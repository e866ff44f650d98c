"""What an accepted or standing change adds to the sample: its way in and out, and its size."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.residuals.mixture import fit_mixture
from tailchain.detection.tuning import INSTANT, Tuning
from tailchain.detection.views.detector import Sample
from tailchain.detection.views.scatter import noise_floor, resolutions
from tailchain.detection.views.training import NO_CHANGES, Changes, centre_of, fewest_rows
from tailchain.monitor.learning.eligibility import within
from tailchain.monitor.learning.standing import FEW_SENSORS
from tailchain.monitor.learning.ways import AHEAD, Way, way_to
from tailchain.monitor.learning.window import priorities
from tailchain.monitor.state import Current

_MOST_WAYS, _ALL_WAY_ROWS = 16, 2048


class Taught(NamedTuple):
    sample: Sample
    seqs: Ints  # of its rows
    stages: tuple[Floats, ...] = ()  # the values at each stage of each way
    changes: Changes = NO_CHANGES


def with_ways(sample: Sample, seqs: Ints, current: Current, tuning: Tuning) -> Taught:
    """Add the way into each change, from the healthy rows that came before it.

    A standing change in many sensors is a season or a way of working, with no one direction.
    """
    accepted = current.rules.accepted
    standing = [each.spans for each in current.standing if len(each.sensors) <= FEW_SENSORS]
    changed = sorted([*standing, *((span,) for span in accepted)])
    taught = [
        (own, spans[0] in accepted) for spans in changed if (own := within(seqs, spans)).any()
    ]
    taught = taught[-_MOST_WAYS:]
    healthy = np.flatnonzero(sample.regular & ~within(seqs, chain(*changed)))
    if not taught or len(healthy) < fewest_rows(1):
        return Taught(sample, seqs)
    shown, room = np.zeros(sample.tables.shape), np.zeros(sample.values.shape[1:] * 2)
    stages, places, count = [], [seqs], _ALL_WAY_ROWS // max(len(taught), 2)
    for own, may_grow in taught:
        way, rows = _way_into(sample, seqs, own, healthy, count, may_grow, tuning)
        later = seqs >= seqs[own][0]
        for table, so_far in zip(sample.tables, shown, strict=True):
            so_far[later] += way.shown_by((table - so_far)[later], table[rows])
        room += way.room
        stages += way.stages
        # In the blocks of the rows that they are made from, so that one is never held out whole.
        places += [seqs[rows[at :: len(way.stages)]] for at in range(len(way.stages))]

    seqs = np.concatenate(places)
    added, order = len(seqs) - len(sample), np.argsort(seqs, kind="stable")
    joined = Sample(np.hstack([sample.tables, *stages]), np.pad(sample.regular, (0, added)))
    changes = Changes(np.pad(shown, ((0, 0), (0, added), (0, 0)))[:, order], room)
    return Taught(joined[order], seqs[order], tuple(each[INSTANT] for each in stages), changes)


def _way_into(
    sample: Sample,
    seqs: Ints,
    own: Bools,
    healthy: Ints,
    count: int,
    may_grow: bool,
    tuning: Tuning,
) -> tuple[Way, Ints]:
    """Also gives the healthy rows that it starts from."""
    first, last = seqs[own][[0, -1]]  # Later rows may show the change already.
    earlier = healthy[seqs[healthy] < first][-_ALL_WAY_ROWS // 2 :]
    rows = earlier if len(earlier) >= fewest_rows(1) else healthy
    values = sample.values[rows]
    mixture = fit_mixture(values, noise_floor(centre_of(values), resolutions(values)), tuning)
    rows = rows[np.argsort(priorities(rows))[:count]]
    way = way_to(sample.values[own], seqs[own], sample.tables[:, rows], mixture, may_grow)
    followed = within(seqs, [(first, last + 2 * AHEAD)])
    if way.guessed and (followed & ~own).sum() >= AHEAD:  # Where it went is now known.
        way = way_to(
            sample.values[followed], seqs[followed], sample.tables[:, rows], mixture, may_grow
        )
    return way, rows
