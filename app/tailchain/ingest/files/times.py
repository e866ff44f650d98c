"""Cells to times. Every reading of the dates is kept until one of them proves impossible."""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from tailchain.detection.arrays import Bools, Ints
from tailchain.errors import BadInput
from tailchain.ingest.files.options import FileOptions
from tailchain.limits import EARLIEST_TIME, LATEST_TIME, VALID_YEARS
from tailchain.monitor.readings import SECOND

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>[0-9]{{1,4}}|{_MONTH})(?P<mark>[-/. ]) ?(?P<b>[0-9]{{1,2}}|{_MONTH})[-/., ]+"
    r"(?P<c>[0-9]{1,4})"
)
_HOUR = r"(?P<hour>[0-9]{1,2})"
_MINUTES = r"[:.](?P<minute>[0-9]{2})(?:[:.](?P<second>[0-9]{2})(?:[.,:](?P<fraction>[0-9]+))?)?"
_HALF = r"\s*(?P<half>[ap]m)?"
CLOCK = _HOUR + _MINUTES + _HALF
_ZONE = r"(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<east>[0-9]{1,2}):?(?P<east_minutes>[0-9]{2})?)?"
MOMENT = rf"^{DATE}(?:[t ,_:-]+{_HOUR}(?:{_MINUTES}|h)?{_HALF}\s*{_ZONE}(?: utc)?)?$"
COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:[t _]?([0-2]\d)([0-5]\d)([0-5]\d)(\D.*)?)?$"

# Unasked, a short year is thought to come first only in 26-01-02.
_ORDERS = {"dmy": "dmy", "mdy": "mdy", "y-m-d": "ymd"}
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?P<gap>[T ])\d\d:\d\d:[\d.]+(?P<zone>Z|[-+]\d\d:\d\d)?")
_DAY = 86400 * SECOND
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_EXCEL_1970 = 25569


@dataclass(frozen=True)
class Times:
    values: Ints
    local: Bools  # the cell named no zone


class TimeReader:
    def __init__(self, column: str, options: FileOptions, notes: list[str]) -> None:
        self._column = column
        self._options = options
        self._notes = notes
        self._unit: str | None = options.time_unit
        self._started = False
        orders = [options.date_order] if options.date_order else list(_ORDERS)
        self._readings: dict[str, list[Ints]] = {order: [] for order in orders}
        self._local: list[Bools] = []
        self._doubts: dict[tuple[str, str], str] = {}  # where two readings first differ

    def read(self, cells: pl.Series, lines: pl.Series, optional: Bools) -> Bools:
        """Take one chunk and return which rows have a time. Only `optional` rows may lack one."""
        times = pl.exclude("local")
        valid = times.is_between(EARLIEST_TIME, LATEST_TIME, closed="left")
        parsed = self._parse(cells, lines).with_columns(pl.when(valid).then(times))
        timed = np.any([parsed[order].is_not_null() for order in self._readings], axis=0)
        needed = timed | ~optional
        failures = {
            order: np.flatnonzero(needed & parsed[order].is_null().to_numpy())
            for order in self._readings
        }
        if all(map(len, failures.values())):
            row = int(max(rows[0] for rows in failures.values()))
            raise BadInput(
                f"{self._where(cells, lines, row)} is not a full date and time {VALID_YEARS}, "
                "or is spelt unlike the rest. Correct it, or see --time-format, --date-order and "
                "--period"
            )
        kept = parsed.filter(timed)
        for order, rows in failures.items():
            if len(rows):
                del self._readings[order]
            else:
                self._readings[order].append(kept[order].to_numpy())
        for one, other in combinations(self._readings, 2):
            for row in (parsed[one] != parsed[other]).arg_true()[:1]:
                self._doubts.setdefault((one, other), self._where(cells, lines, row))
        self._local.append(kept["local"].to_numpy())
        return np.asarray(timed)

    def finish(self) -> Times:
        for pair in combinations(self._readings, 2):
            if pair in self._doubts:
                choices = " or ".join(_ORDERS[order] for order in self._readings)
                raise BadInput(
                    f"{self._doubts[pair]} is ambiguous: which is the day and which the month? "
                    f"Add --date-order {choices}"
                )
        blocks = next(iter(self._readings.values()))
        return Times(np.concatenate(blocks), np.concatenate(self._local))

    def _where(self, cells: pl.Series, lines: pl.Series, row: int) -> str:
        return f"line {lines[row]}, column {self._column!r}: {(cells[row] or '')[:60]!r}"

    def _parse(self, cells: pl.Series, lines: pl.Series) -> pl.DataFrame:
        orders = list(self._readings)
        if self._options.time_format:
            return _formatted(cells, self._options.time_format, orders)
        if not self._started:
            self._started = True
            self._unit = self._unit or self._find_unit(cells, lines)
        if self._unit:
            counted = _counted(cells, self._unit)
            return _undoubted(counted, orders, local=self._unit == "excel")
        return _spelt(cells, orders)

    def _find_unit(self, cells: pl.Series, lines: pl.Series) -> str | None:
        """For a column of numbers, the unit that puts them between 1973 and 2100 or so."""
        numbers = _as_floats(cells).drop_nulls().drop_nans().to_numpy()
        if 2 * len(numbers) <= cells.count() or cells.drop_nulls().str.contains(COMPACT).all():
            return None
        middle = np.median(numbers)
        for unit, scale in _MICROSECONDS.items():
            if 1e8 * SECOND < middle * scale < 4e9 * SECOND:
                self._notes.append(f"Times were read as {unit} since 1970; see --time-unit.")
                return unit
        # Seconds since the start of a run can be this large too, but take longer steps.
        fine = len(numbers) > 1 and 0 < np.ptp(numbers) / len(numbers) < 0.05
        dated = "date" in self._column.lower() or "stamp" in self._column.lower()
        if numbers.min() > _EXCEL_1970 and numbers.max() < 73050 and (fine or dated):
            self._notes.append("Times were read as spreadsheet serial dates; see --time-unit.")
            return "excel"
        raise BadInput(
            f"{self._where(cells, lines, 0)} is a number in no known unit of time. "
            "Add --time-unit (s, ms, us, ns or excel), or --period"
        )


def _undoubted(times: pl.Expr, orders: list[str], *, local: bool) -> pl.DataFrame:
    return pl.select([times.alias(order) for order in orders], local=local)


def _as_floats(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _counted(cells: pl.Series, unit: str) -> pl.Expr:
    number = pl.lit(_as_floats(cells))
    if unit == "excel":  # a serial date is good to about a millisecond
        rough = ((number - _EXCEL_1970) * (_DAY / 1000)).round() * 1000
    else:
        rough = (number * _MICROSECONDS[unit]).round()
    time = rough.cast(pl.Int64, strict=False)
    if unit == "ns":  # too many digits for a float
        time = (pl.lit(cells.cast(pl.Int64, strict=False)) // 1000).fill_null(time)
    return time


def _formatted(cells: pl.Series, pattern: str, orders: list[str]) -> pl.DataFrame:
    full = pattern.replace(".%f", "%.f")
    if re.search("%[HI]", full) and "%M" not in full:  # polars takes no hour without its minutes
        cells, full = cells + " 00", full + " %M"
    try:
        moments = cells.str.to_datetime(full, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        raise BadInput(
            f"--time-format {pattern!r} is not a whole date and time, such as '%d/%m/%Y %H:%M'. "
            "%I needs %p, and %S needs %H and %M"
        ) from None
    local = moments.dtype == pl.Datetime("us", None)
    return _undoubted(pl.lit(moments.dt.epoch("us")), orders, local=local)


def _spelt(cells: pl.Series, orders: list[str]) -> pl.DataFrame:
    if iso := _ISO.fullmatch(cells[0] or ""):  # the usual spelling, quickly
        zone = {None: "", "Z": "Z"}.get(iso["zone"], "%:z")
        pattern = f"%Y-%m-%d{iso['gap']}%H:%M:%S%.f{zone}"
        moments = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        times = moments.dt.epoch("us")
        if not times.has_nulls():
            return _undoubted(pl.lit(times), orders, local=not zone)

    text = cells.str.to_lowercase().str.replace(COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}${7}")
    parts = text.str.strip_suffix(" ::").str.extract_groups(MOMENT).struct.unnest()
    local = pl.col("utc").is_null() & pl.col("sign").is_null()
    return parts.select(
        [(_date(order) + _time_of_day()).alias(order) for order in orders], local=local
    )


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _date(order: str) -> pl.Expr:
    """Microseconds to midnight. `order` counts only where the spelling leaves room for doubt."""
    months = {name: number for number, name in enumerate(_MONTHS, 1)}
    named_a, named_b = (
        pl.col(part).str.head(3).replace_strict(months, default=None, return_dtype=pl.Int64)
        for part in "ab"
    )
    a, b, c = _whole("a").fill_null(named_a), _whole("b").fill_null(named_b), _whole("c")
    year_first = (pl.col("a").str.len_bytes() == 4) & named_a.is_null()
    short = named_a.is_null() & (pl.col("c").str.len_bytes() <= 2)
    possible = pl.lit(True)
    if order == "y-m-d":
        possible = year_first | (short & named_b.is_null() & (pl.col("mark") == "-"))
    if order.startswith("y"):
        year_first |= short
    dotted = (pl.col("mark") == ".") & (b <= 12)  # nobody puts the month first with dots
    month_first = named_a.is_not_null() | (named_b.is_null() & ~dotted & (order == "mdy"))
    year = pl.when(year_first).then(a).otherwise(c)
    year = pl.when(year < 70).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.when(month_first & ~year_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    return pl.when(possible & year.is_between(1000, 9999)).then(date.cast(pl.Int64) * _DAY)


def _time_of_day() -> pl.Expr:
    hour, minute, second, east, east_minutes = (
        _whole(part).fill_null(0) for part in ("hour", "minute", "second", "east", "east_minutes")
    )
    half = pl.col("half")
    valid = (minute < 60) & (second <= 60) & (east <= 14)
    valid &= pl.col("minute").is_not_null() | pl.col("sign").is_null()  # 10-05 is no zone
    valid &= (hour < 24) | ((hour == 24) & (minute + second == 0))
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    )
    offset = (east * 60 + east_minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    fraction = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    return pl.when(valid).then(((hour * 60 + minute - offset) * 60 + second) * SECOND + fraction)
