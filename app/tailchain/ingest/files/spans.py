"""Times and spans of time that a user names, in an option or in a log."""

from dataclasses import replace

import numpy as np
import polars as pl

from tailchain.detection.arrays import Ints
from tailchain.errors import BadInput
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.times import TimeReader
from tailchain.ingest.files.zones import to_utc


def parse_moment(text: str, option: str, options: FileOptions) -> int:
    """A time in any spelling that a file may use. With no zone, it is in `options.timezone`."""
    try:
        return int(_moments(pl.Series([text.strip()]), pl.Series([1]), option, options)[0])
    except BadInput as error:
        cause = str(error).removeprefix("line 1").lstrip(",: ").removeprefix(f"column {option!r}: ")
        raise BadInput(f"{option}: {cause.partition(', or is spelt')[0]}") from None


def _moments(cells: pl.Series, lines: pl.Series, column: str, options: FileOptions) -> Ints:
    # These come in no order, so nothing tells which of two repeated hours is meant.
    own = replace(options, time_format=None, repeated_hour=options.repeated_hour or "first")
    if not cells.cast(pl.Float64, strict=False).is_not_null().all():
        own = replace(own, time_unit=None)
    reader = TimeReader(column, own, [])
    reader.read(cells, lines, optional=np.zeros(len(cells), bool))
    return to_utc(reader.finish(), np.arange(len(cells)), lines.to_numpy(), own, [])
