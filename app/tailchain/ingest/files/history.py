"""Which of an asset's rows may be learnt as healthy."""

from collections.abc import Sequence

import numpy as np

from tailchain.detection.arrays import Ints
from tailchain.errors import BadInput
from tailchain.ingest.files.labels import FAULTY, HEALTHY, UNKNOWN
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.spans import Span, covered, describe_times, parse_moment
from tailchain.ingest.files.table import Table

Selection = slice | Ints  # a slice copies nothing, which matters with millions of rows


def split_at_training_end(table: Table, options: FileOptions) -> tuple[Selection, Selection]:
    """The rows before --train-until, which is all of them without it, and the rest."""
    if options.train_until is None:
        return slice(None), slice(0)
    end = parse_moment(options.train_until, "--train-until", options.in_zone(table.timezone))
    before = table.readings.times < end
    if not before.any():
        raise BadInput(f"--train-until leaves no history: {describe_times(table.readings.times)}")
    return np.flatnonzero(before), np.flatnonzero(~before)


def healthy_rows(history: Table, excluded: Sequence[Span]) -> tuple[Selection, list[str]]:
    """The rows to learn, and a sentence on any others."""
    unfit = {"in the excluded spans": covered(history.readings.times, excluded)} if excluded else {}
    if history.marks is not None:
        unfit["labelled faulty"] = history.marks == FAULTY
        # Where no row is marked healthy, only the user vouches for any, as with no label at all.
        if (history.marks == HEALTHY).any():
            unfit["with an unknown label"] = history.marks == UNKNOWN
    counts = ", ".join(f"{rows.sum():,} row(s) {why}" for why, rows in unfit.items() if rows.any())
    if not counts:
        return slice(None), []
    kept = np.flatnonzero(~np.any(list(unfit.values()), axis=0))
    if not len(kept):
        raise BadInput(f"nothing is left of the history, which has {counts}")
    return kept, [f"Kept out of the history: {counts}."]
