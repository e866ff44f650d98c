"""Local times to UTC, through the hours that daylight saving repeats and skips."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from tailchain.detection.arrays import Ints
from tailchain.errors import BadInput
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.times import Times
from tailchain.monitor.readings import SECOND, to_datetime

_HOUR = 3600 * SECOND
_OFFSET = re.compile(r"(?i)(?:utc|gmt)? ?([-+−])(0?\d|1[0-4])(?::?([0-5]\d))?")
_ZONE_IN_NAME = re.compile(
    r"(?i:(?<![a-z])(utc|gmt)(?![a-z])( ?[-+−][\d:]+)?)"
    r"|\b(Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/[\w/-]+"
)


def zone_in(time_columns: Sequence[str], notes: list[str]) -> str | None:
    """The zone in a heading such as 'Date Time, GMT-04:00'."""
    found = _ZONE_IN_NAME.search(" ".join(time_columns))
    if found is None:
        return None
    notes.append(f"Times that name no zone are in {found[0]}, as the header says; see --timezone.")
    return found[0]


def to_utc(times: Times, series: Ints, lines: Ints, options: FileOptions, notes: list[str]) -> Ints:
    """Rows come oldest first. `series` tells apart the assets or tags, each with its own order."""
    if not times.local.any():
        return times.values
    if options.timezone is None:
        notes.append("The times name no zone and were read as UTC; see --timezone.")
        _point_out_repeated_hour(times.values, series, lines, notes)
        return times.values

    if options.timezone.upper() in ("UTC", "GMT"):
        return times.values
    if offset := _OFFSET.fullmatch(options.timezone):
        east = (int(offset[2]) * 60 + int(offset[3] or 0)) * (1 if offset[1] == "+" else -1)
        return times.values - times.local * (east * 60 * SECOND)

    wall = pl.Series(times.values).cast(pl.Datetime("us"))
    try:
        early, late = (
            wall.dt.replace_time_zone(options.timezone, ambiguous=which, non_existent="null")
            .dt.epoch("us")
            .zip_with(pl.Series(times.local), pl.Series(times.values))
            for which in ("earliest", "latest")
        )
    except pl.exceptions.PolarsError:
        raise BadInput(
            f"--timezone: {options.timezone!r} is not a zone name such as Europe/Berlin, "
            "or an offset such as UTC-04:00"
        ) from None
    for row in early.is_null().arg_true()[:1]:
        raise BadInput(
            f"line {lines[row]}: {wall[row]} never happened in {options.timezone}, where the "
            "clocks went forward. Check --timezone"
        )
    utc = early.to_numpy().copy()
    rows = (early != late).arg_true().to_numpy()
    if len(rows):
        second = _second_time_round(times.values[rows], series[rows], lines[rows], options)
        utc[rows[second]] = late.to_numpy()[rows[second]]
    return utc


def _second_time_round(wall: Ints, series: Ints, lines: Ints, options: FileOptions) -> Ints:
    """Which rows of a repeated hour come after the clock's one step back."""
    step = pl.col("wall").diff()
    # An hourly series shows the change as a repeat, not as a step back.
    back = ((step < 0) | ((step == 0) & (pl.len() == 2))).fill_null(False)
    night = ["series", pl.col("wall") // (24 * _HOUR)]
    found = pl.DataFrame({"wall": wall, "series": series}).select(
        after=back.cum_sum().over(night) > 0, settled=back.sum().over(night) == 1
    )
    if options.repeated_hour is None and not found["settled"].all():
        row = found["settled"].not_().arg_true()[0]
        raise BadInput(
            f"line {lines[row]}: {to_datetime(int(wall[row])):%Y-%m-%d %H:%M:%S} happened twice in "
            f"{options.timezone}, and the order of the rows does not say which is meant. "
            "Add --repeated-hour first or --repeated-hour second"
        )
    return np.flatnonzero(
        np.where(found["settled"], found["after"], options.repeated_hour == "second")
    )


def _point_out_repeated_hour(wall: Ints, series: Ints, lines: Ints, notes: list[str]) -> None:
    steps = np.diff(wall)
    back = np.flatnonzero((steps >= -_HOUR) & (steps <= -_HOUR // 2))
    for row in back[series[back] == series[back + 1]][:1] + 1:
        notes.append(
            f"The clock steps back by up to an hour at line {lines[row]}. If daylight saving "
            "ended there, name the zone with --timezone."
        )
