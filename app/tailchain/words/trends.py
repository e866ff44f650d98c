"""Trends in plain words."""

from collections.abc import Sequence

from tailchain.monitor.trends.common import CommonCause
from tailchain.monitor.trends.siblings import Difference
from tailchain.monitor.trends.summary import DaysToLimit, SensorTrend
from tailchain.monitor.wording import listed
from tailchain.words.panels import Panel
from tailchain.words.sentences import count, numbers

_MOST_LISTED = 10


def heading_for(trend: SensorTrend) -> str:
    actual, expected = numbers(trend.actual, trend.expected)
    text = f"Lately {actual}, expected {expected}."
    if trend.per_day is not None:
        way = "Rising" if trend.per_day > 0 else "Falling"
        text += f" {way} by {numbers(abs(trend.per_day) * 7)[0]} a week."
    return f"{text} {time_to_act(trend.days_to_limit)}" if trend.days_to_limit else text


def time_to_act(ahead: DaysToLimit) -> str:
    limit = f"its limit of {ahead.limit:,.12g}"
    if ahead.latest == 0:
        return f"It has reached {limit}."
    if ahead.latest is None:
        return f"It reaches {limit} in {count(round(ahead.earliest), 'day')} or more."
    first, last = round(ahead.earliest), round(ahead.latest)
    lead = "about" if first == last else f"{first} to"
    return f"It reaches {limit} in {lead} {count(last, 'day')}."


def verdict_of(trend: SensorTrend) -> tuple[str, str]:
    """A label, and the tone of its badge."""
    if trend.near_limit:
        return "Near its limit", "warning"
    if trend.worsening:
        return "Worsening", "notice"
    return ("Moved", "notice") if trend.size >= 1 else ("As expected", "good")


def trend_panels(outlook: Sequence[SensorTrend]) -> list[Panel]:
    """None where no sensor has moved."""
    moved = [each for each in outlook if each.size >= 1 or each.days_to_limit][:_MOST_LISTED]
    sentences = [f"{each.sensor}: {heading_for(each)}" for each in moved]
    return [Panel("Trends at the end", sentences)] if moved else []


def comparison_panel(
    group: str | None, differences: Sequence[Difference], causes: Sequence[CommonCause]
) -> Panel:
    rows = [
        (each.asset, each.sensor, *numbers(each.actual, each.expected), f"{each.size:.1f}")
        for each in differences[:_MOST_LISTED]
    ]
    odd = [each.asset for each in differences if each.size >= 1]
    sentences = [f"Standing out: {listed(odd)}." if odd else "No machine stands out."]
    sentences += [
        f"{each.sensor} is {each.direction} on {len(each.assets)} of {each.out_of} machines, "
        "so the cause is common."
        for each in causes
    ]
    title = "Like machines at the end" + (f": {group}" if group else "")
    return Panel(title, sentences, [("Asset", "Sensor", "Actual", "Siblings", "Size"), *rows])
