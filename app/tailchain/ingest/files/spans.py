"""Times and spans of time that a user names, in an option or in a log."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from tailchain.detection.arrays import Bools, Ints
from tailchain.errors import BadInput
from tailchain.ingest.files import names
from tailchain.ingest.files.cells import LINE, Cells, text_of
from tailchain.ingest.files.containers import frame_cells, open_cells, opened
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.times import DATE, TimeReader
from tailchain.ingest.files.zones import to_utc
from tailchain.limits import EARLIEST_TIME, LATEST_TIME
from tailchain.monitor.readings import SECOND, to_datetime

_START = re.compile(r"(start|begin|from)(ed)?(date|time|datetime|timestamp|at)?(utc)?")
_END = re.compile(r"(end|stop|finish|to|until)(ed)?(date|time|datetime|timestamp|at)?(utc)?")
_DAY = 86400 * SECOND


@dataclass(frozen=True)
class Span:
    start: int
    end: int | None  # the last instant within it; None if the log leaves it empty
    asset: str | None  # None for every asset


def parse_moment(text: str, option: str, options: FileOptions) -> int:
    """A time in any spelling that a file may use. With no zone, it is in `options.timezone`."""
    try:
        return int(_moments(pl.Series([text.strip()]), pl.Series([1]), option, options)[0])
    except BadInput as error:
        cause = str(error).removeprefix("line 1").lstrip(",: ").removeprefix(f"column {option!r}: ")
        raise BadInput(f"{option}: {cause.partition(', or is spelt')[0]}") from None


def rows_between(times: Ints, options: FileOptions) -> Ints:
    """From --from up to, but not at, --until."""
    first, end = (
        default if text is None else parse_moment(text, option, options)
        for option, text, default in (
            ("--from", options.from_, EARLIEST_TIME),
            ("--until", options.until, LATEST_TIME),
        )
    )
    if end <= first:
        raise BadInput("--until must be later than --from")
    return np.flatnonzero((times >= first) & (times < end))


def describe_times(times: Ints) -> str:
    first, last = (to_datetime(int(time)) for time in (times.min(), times.max()))
    return f"the rows run from {first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S} UTC"


def read_spans(source: Path | bytes, options: FileOptions) -> list[Span]:
    """A log with the columns `start`, `end` and perhaps `asset`, among any others."""
    with opened(source) as file:
        cells, _ = open_cells(file, FileOptions(encoding=options.encoding), None, [])
        return spans_of(cells, options)


def spans_of_rows(rows: Sequence[str], options: FileOptions) -> list[Span]:
    """From a log's rows with no header: START,END or START,END,ASSET."""
    cells = [row.split(",", 2) for row in rows]
    if any(len(each) < 2 for each in cells):
        raise BadInput("write each span to exclude as START,END or START,END,ASSET")
    padded = [[*each, ""][:3] for each in cells]
    log = pl.DataFrame(padded, dict.fromkeys(["start", "end", "asset"], pl.String), orient="row")
    return spans_of(frame_cells(log.lazy(), first_line=1)[0], options)


def spans_of(cells: Cells, options: FileOptions) -> list[Span]:
    start, end, asset = (
        next((i for i, name in enumerate(cells.names) if names.means(name, meaning)), None)
        for meaning in (_START, _END, names.ASSET)
    )
    if start is None or end is None:
        raise BadInput(f"the columns must include start and end, not {names.listed(cells.names)}")
    if cells.skipped:
        raise BadInput(f"line {cells.skipped[0]} holds no span of time")
    chunks = list(cells.chunks)
    if not chunks:
        return []
    log = pl.concat(chunks, how="vertical_relaxed")
    log = log.filter(text_of(log, start).is_not_null() | text_of(log, end).is_not_null())
    if not len(log):
        return []
    ends = text_of(log, end)
    ended = ends.is_not_null()
    # Together, since either column may be the one that shows which is the day.
    texts = pl.concat([text_of(log, start), ends.filter(ended)])
    times = _moments(
        texts, pl.concat([log[LINE], log[LINE].filter(ended)]), "start or end", options
    )
    if cells.separator is None and texts.str.ends_with(" 00:00:00").all():  # a workbook's dates
        ends = ends.str.strip_suffix(" 00:00:00")
    whole_days = ends.filter(ended).str.to_lowercase().str.contains(f"^{DATE}$").to_numpy()
    last = iter((times[len(log) :] + whole_days * (_DAY - 1)).tolist())
    assets = [None] * len(log) if asset is None else text_of(log, asset).to_list()
    spans = [
        Span(first, next(last) if has_end else None, name)
        for first, has_end, name in zip(times.tolist(), ended, assets, strict=False)
    ]
    for line, span in zip(log[LINE], spans, strict=True):
        if span.end is not None and span.end < span.start:
            raise BadInput(f"line {line}: the end is before the start")
    return spans


def with_assets_of(
    spans: Sequence[Span], assets: Collection[str], prefix: str | None
) -> tuple[list[Span], list[str]]:
    """The spans under the names in `assets`, and a sentence on any that fit none of them."""
    named = dict.fromkeys(span.asset for span in spans if span.asset)
    if "" in assets:
        if len(named) > 1:
            raise BadInput(f"the log covers {names.listed(named, 5)}: name this one with --asset")
        return [replace(span, asset=None) for span in spans], []
    known = {asset.removeprefix(f"{prefix}-").casefold(): asset for asset in assets if prefix}
    known |= {asset.casefold(): asset for asset in assets}
    strangers = [name for name in named if name.casefold() not in known]
    own = [
        replace(span, asset=span.asset and known[span.asset.casefold()])
        for span in spans
        if span.asset is None or span.asset.casefold() in known
    ]
    return own, [f"Not among the assets here: {names.listed(strangers, 10)}."] if strangers else []


def spans_for(asset: str, spans: Sequence[Span]) -> list[Span]:
    return [span for span in spans if span.asset in (None, asset)]


def covered(times: Ints, spans: Sequence[Span]) -> Bools:
    """A span with no end has not ended."""
    starts = np.sort([span.start for span in spans])
    ends = np.sort([LATEST_TIME if span.end is None else span.end for span in spans])
    return np.asarray(np.searchsorted(starts, times, "right") > np.searchsorted(ends, times))


def _moments(cells: pl.Series, lines: pl.Series, column: str, options: FileOptions) -> Ints:
    # These come in no order, so nothing tells which of two repeated hours is meant.
    own = replace(options, time_format=None, repeated_hour=options.repeated_hour or "first")
    if cells.cast(pl.Float64, strict=False).has_nulls():
        own = replace(own, time_unit=None)
    reader = TimeReader(column, own, [])
    reader.read(cells, lines, optional=np.zeros(len(cells), bool))
    return to_utc(reader.finish(), np.arange(len(cells)), lines.to_numpy(), own, [])
