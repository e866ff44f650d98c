"""The sensors that an asset receives and its model does not judge."""

from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.settings import AssetSettings


def unwatched_sensors(
    sensors: tuple[str, ...], summary: ModelSummary, settings: AssetSettings
) -> dict[str, str]:
    """Each with the reason, in words."""
    if len(sensors) == len(summary.sensors):
        return {}
    watched = set(summary.sensors)
    reasons = {
        each.sensor: "a row number, serial number or clock"
        for each in summary.kinds
        if each.kind == "row_number"
    } | dict.fromkeys(settings.ignore, "ignored")
    return {
        name: reasons.get(name, "too few values to learn from")
        for name in sensors
        if name not in watched
    }
