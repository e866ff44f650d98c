"""The metrics of trends: a few series for an asset, however many sensors it has."""

from collections.abc import Iterator, Sequence

from tailchain.monitor.trends.common import Member, common_causes
from tailchain.monitor.trends.summary import TrendSummary

Labelled = tuple[str, dict[str, str], float]

TREND_HELP = {
    "deviation": "Actual less expected over the last week, for the five most pressing sensors.",
    "deviation_size": "The first of those, where 1 is the least that is real and matters.",
    "days_to_limit": "The earliest, likely and latest for that sensor, while it has a date.",
    "common_cause": "How many of its group move with the asset. Present while most do.",
}


def trend_series(trends: TrendSummary) -> Iterator[Labelled]:
    for each in trends.sensors:
        yield "deviation", {"sensor": each.sensor}, each.deviation
    if leading := trends.leading:
        yield "deviation_size", {"sensor": leading.sensor}, leading.size
        for end in ("earliest", "likely", "latest") if leading.days_to_limit else ():
            if (days := getattr(leading.days_to_limit, end)) is not None:
                yield "days_to_limit", {"sensor": leading.sensor, "estimate": end}, days


def common_series(group: Sequence[Member]) -> Iterator[Labelled]:
    for cause in common_causes(group):
        for asset in cause.assets:
            episode = str(cause.episodes.get(asset, ""))
            labels = {"sensor": cause.sensor, "direction": cause.direction, "episode": episode}
            yield "common_cause", {"asset": asset} | labels, len(cause.assets)
