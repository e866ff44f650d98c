"""A file's cells, a chunk at a time, before any meaning is given to them."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

LINE = "line"


@dataclass(frozen=True)
class Cells:
    names: tuple[str, ...]
    # Columns are named by `key`, so that a user's name is never taken for a polars pattern.
    # Each is text or numbers, and one more, LINE, says where the row came from.
    chunks: Iterator[pl.DataFrame]
    separator: str | None = None
    skipped: tuple[int, ...] = ()  # lines under the header that were taken for units


def key(position: int) -> str:
    return f"c{position}"


def text_of(chunk: pl.DataFrame, position: int) -> pl.Series:
    """A column as trimmed text, null where empty."""
    return chunk[key(position)].cast(pl.String).str.strip_chars().replace("", None)
