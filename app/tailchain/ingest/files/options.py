"""What a user may say about a file. Each field is the command-line option of the same name."""

from dataclasses import dataclass, replace
from typing import Literal

from tailchain.ingest.quality import Scheme


@dataclass(frozen=True)
class FileOptions:
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    time_column: str | None = None
    label: str | None = None
    asset_column: str | None = None
    period: float | None = None
    start: str = "2000-01-01T00:00:00Z"
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_format: str | None = None
    time_unit: Literal["s", "ms", "us", "ns", "excel"] | None = None
    timezone: str | None = None
    repeated_hour: Literal["first", "second"] | None = None
    tag_column: str | None = None
    value_column: str | None = None
    quality: Scheme | None = None
    hold: float | None = None
    decimal: Literal["point", "comma"] | None = None
    separator: str | None = None
    header_line: int | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None

    def without_label(self) -> "FileOptions":
        """The options for a companion file, such as a history, that may have no label column."""
        if self.label is None:
            return self
        return replace(self, label=None, ignore=(*self.ignore, self.label))
