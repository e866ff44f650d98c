"""Names and times as the action log and errors give them: exactly, and as a person would."""

from collections.abc import Iterable
from datetime import datetime

TIME_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def listed(names: Iterable[str], most: int = 60) -> str:
    every = list(names)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(repr(name[:200]) for name in every[:most]) + rest


def length_text(seconds: float) -> str:
    """Such as "30 d" or "1 h 30 min"."""
    parts, left = [], round(seconds)
    for size, unit in TIME_UNITS:
        whole, left = divmod(left, size)
        parts += [f"{whole:,} {unit}"] * bool(whole)
    return " ".join(parts) or "under 1 s"


def span_text(start: datetime, end: datetime) -> str:
    """Such as "2027-01-02 08:00 to 2027-01-02 09:30:15 UTC+01:00"."""
    first, last = (
        each.replace(tzinfo=None).isoformat(" ", "seconds").removesuffix(":00")
        for each in (start, end)
    )
    zone = "" if start.utcoffset() == end.utcoffset() else f" {_zone(start)}"
    return f"{first}{zone} to {last} {_zone(end)}"


def _zone(moment: datetime) -> str:
    offset = f"{moment:%z}"
    return f"UTC{offset[:3]}:{offset[3:5]}" if moment.utcoffset() else "UTC"
