"""The morning's list in plain words."""

from collections.abc import Iterable

from tailchain.monitor.morning import Need
from tailchain.words.panels import Panel
from tailchain.words.sentences import duration, numbers
from tailchain.words.trends import time_to_act

_MOST_LISTED = 100
_REASONS = {"near_limit": "near a limit", "unwatched": "data problem", "in_hand": "in hand"}


def morning_panel(needs: Iterable[Need | None]) -> Panel:
    ranked = sorted(filter(None, needs), key=lambda each: each.rank)
    title = "What needs a person at the end"
    if not ranked:
        return Panel(title, ["Nothing is new, worsening, near a limit or unanswered."])
    rows = [("Asset", "Why", "What", "Age", "Size"), *map(_row, ranked[:_MOST_LISTED])]
    unnamed = not ranked[0].asset
    told = ["Sizes are multiples of the threshold."]
    told += [f"These are the first {_MOST_LISTED}."] * (len(ranked) > _MOST_LISTED)
    return Panel(title, told, [row[unnamed:] for row in rows])


def _row(need: Need) -> tuple[str, ...]:
    return (
        need.asset,
        ", ".join(_REASONS.get(each, each) for each in need.reasons).capitalize(),
        " ".join(filter(None, (_finding(need), _limit(need), need.unwatched))),
        "" if need.age_seconds is None else duration(need.age_seconds),
        "" if need.size is None else f"{need.size:,.1f} ×",
    )


def _finding(need: Need) -> str:
    if need.value is None or need.expected is None:
        return f"{need.sensor} holds the alarm on." if need.sensor else ""
    value, expected = numbers(need.value, need.expected)
    when = f" at the peak of episode {need.episode}" if need.about == "episode" else ""
    return f"{need.sensor}: {value}{when}, expected {expected}."


def _limit(need: Need) -> str:
    if need.trend is None or need.trend.days_to_limit is None:
        return ""
    text = time_to_act(need.trend.days_to_limit)
    return text if need.trend.sensor == need.sensor else need.trend.sensor + text.removeprefix("It")
