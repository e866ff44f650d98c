"""Between pandas or polars frames and the monitor's arrays. Neither needs pyarrow."""

import re
import sys
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
lazy import pandas as pd

from tailchain.detection.arrays import Ints
from tailchain.errors import BadInput
from tailchain.ingest.files import FileOptions, Needs, Table, read_frame
from tailchain.ingest.files.containers import frame_cells
from tailchain.ingest.files.spans import Span, read_spans, spans_of
from tailchain.monitor.results import Results, Status

# The pandas types that can hold a null.
_NULLABLE = {"in_chain": "boolean", "model_version": "Int32"}


def table_of(frame: object, options: FileOptions, needs: Needs) -> Table:
    table = read_frame(as_polars(frame), options, needs)
    if len(table.assets) > 1:
        raise BadInput(f"the frame holds {len(table.assets):,} assets: give each its own Monitor")
    return table


def spans_in(log: object, options: FileOptions) -> list[Span]:
    if isinstance(log, str | Path):
        return read_spans(Path(log), options)
    return spans_of(frame_cells(as_polars(log).lazy(), first_line=0)[0], options)


def in_python_terms(message: str) -> str:
    """The reader speaks of files, lines and command-line options."""
    message = re.sub(r"--([a-z][a-z-]+) ?", lambda m: f"`{m[1].replace('-', '_')}` ", message)
    message = message.replace("`from`", "`from_`")
    message = re.sub(r"` (?=[.,:;)]|$)", "`", message)
    return re.sub(r"\bline (?=\d)", "row ", re.sub(r"\b([Tt]he) file\b", r"\1 frame", message))


def as_polars(frame: object) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    pandas = sys.modules.get("pandas")  # whoever holds such a frame has imported it
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        raise TypeError(f"expected a pandas or polars DataFrame, not {type(frame).__name__}")
    columns = [(str(name), column) for name, column in frame.items()]
    index = frame.index
    if isinstance(index, pandas.PeriodIndex):
        index = index.to_timestamp()
    for level in map(index.get_level_values, range(index.nlevels)):
        name = "timestamp" if level.name is None else str(level.name)
        tells = level.name is not None or isinstance(level, pandas.DatetimeIndex)
        if tells and name not in dict(columns):
            columns.insert(0, (name, level.to_series()))
    names = [name for name, _ in columns]
    if len(set(names)) < len(names):
        raise BadInput(f"two columns are called {max(names, key=names.count)!r}")
    return pl.DataFrame([_series(column).alias(name) for name, column in columns])


def _series(column: pd.Series[Any]) -> pl.Series:
    if column.dtype.kind == "M":
        if column.dt.tz is None:
            return pl.Series(column.to_numpy("datetime64[us]"))
        return _series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    if column.dtype.kind in "iu" and not column.hasnans:  # exact, for nanoseconds since 1970
        return pl.Series(column.to_numpy(f"{column.dtype.kind}8"))
    if column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(float, na_value=np.nan))
    if column.dtype.kind == "m":
        return _series(column.dt.total_seconds())
    cells = zip(column, column.isna(), strict=True)
    return pl.Series([None if absent else str(cell) for cell, absent in cells], dtype=pl.String)


def result_frame(results: Results) -> pl.DataFrame:
    rows = results.rows
    contributors = pl.Series(dtype=pl.String).extend_constant(None, len(rows))
    if unusual := results.contributors():
        texts = [msgspec.json.encode(listed).decode() for listed in unusual.values()]
        contributors = contributors.scatter(list(unusual), texts)
    times = pl.Series(rows["time"].astype("datetime64[us]"))
    return pl.DataFrame(
        {
            "timestamp": times.dt.replace_time_zone("UTC"),
            "status": pl.Series([status.name for status in Status]).gather(rows["status"]),
            "distance": rows["distance"],
            "p_value": rows["p_value"],
            "in_chain": pl.Series(rows["in_chain"]).replace(-1, None).cast(pl.Boolean),
            "alarm": rows["alarm"],
            "drift": rows["drift"],
            "unfamiliar": rows["unfamiliar"],
            "contributors": contributors,
            "model_version": pl.Series(rows["model_version"]).replace(0, None),
        },
        nan_to_null=True,
    )


def same_kind(results: pl.DataFrame, rows: Ints, given: Any) -> Any:
    """`results` belong to those `rows` of the `given` frame. They take its order and its index."""
    order = np.argsort(rows, kind="stable")
    results = results[order]
    if isinstance(given, pl.DataFrame):
        return results
    columns: dict[str, Any] = {column.name: column.to_numpy() for column in results}
    columns["timestamp"] = pd.DatetimeIndex(columns["timestamp"], tz="UTC").array
    return pd.DataFrame(columns, index=given.index[rows[order]]).astype(_NULLABLE)
