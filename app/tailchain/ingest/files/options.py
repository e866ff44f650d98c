"""What a user may say about a file. Each field is the command-line option of the same name."""

from dataclasses import dataclass, replace
from typing import Literal

from tailchain.ingest.quality import Scheme
from tailchain.monitor.readings import MAX_SENSORS


@dataclass(frozen=True)
class FileOptions:
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    time_column: str | None = None
    label: str | None = None
    asset_column: str | None = None
    tag_pattern: str | None = None
    from_: str | None = None
    until: str | None = None
    train_until: str | None = None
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

    def in_zone(self, timezone: str | None) -> FileOptions:
        return replace(self, timezone=timezone)


@dataclass(frozen=True)
class Needs:
    """What the caller asks of a file."""

    times: bool = True  # without, a wide file's rows keep their order and times only count them
    label: bool = True  # without, the file may lack the column that --label names
    most_sensors: int = MAX_SENSORS  # of one asset
    max_bytes: int | None = None  # for uploads: limits the unpacked size, and the table's cells
