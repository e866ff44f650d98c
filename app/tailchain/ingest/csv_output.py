"""CSV that is safe to open in a spreadsheet."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import polars as pl

from tailchain.errors import BadInput

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = r"^(\s*[-=+@＝＋－＠]|[\t\r\n])"  # noqa: RUF001


def write_csv(
    columns: Mapping[str, Any], target: Path | IO[bytes] | IO[str], *, header: bool = True
) -> None:
    """Write lists, NumPy arrays or polars series. None and NaN become empty cells.

    datetime64 values are taken as UTC. To write in chunks, pass an open file, and `header` once.
    """
    frame = pl.DataFrame(
        [
            _cells(pl.Series(str(i), values, strict=False))
            for i, values in enumerate(columns.values())
        ]
    )
    try:
        if isinstance(target, Path):
            with target.open("wb") as file:
                _write(frame, list(columns) if header else None, file)
        else:
            _write(frame, list(columns) if header else None, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BadInput(f"cannot write {target}: {error.strerror or error}") from None


def _write(frame: pl.DataFrame, names: list[str] | None, file: IO[bytes] | IO[str]) -> None:
    if names is not None:
        heading = _cells(pl.Series(names, dtype=pl.String)).to_frame().transpose()
        heading.write_csv(file, include_header=False)
    frame.write_csv(file, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")


def _cells(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return values.fill_nan(None)
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = values.cast(pl.String).replace("", None)
        is_number = text.str.contains(r"^-[0-9]+(\.[0-9]+)?$")
        return text.zip_with(is_number, text.str.replace(_FORMULA, "'${1}"))
    return values
