"""What keeps an asset from being judged, and what is wrong with its clock."""

from typing import Any, Literal

from tailchain.monitor.episodes import DELAY
from tailchain.monitor.readings import SECOND
from tailchain.monitor.results import Status
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import DOUBTFUL, Current
from tailchain.monitor.stream.tracking import MISSING_AFTER

Cause = Literal["late", "running_rule", "sensors", "no_model", "stopped", "delayed"]
ClockFault = Literal["ahead", "behind", "stepped"]

REASONS: dict[Cause | None, str] = {
    "late": "Its readings are older than one it sent before, so they cannot page.",
    "running_rule": "By running_when it is stopped, but that is doubtful: the rule's sensor "
    "has gone or keeps dropping out, or the other sensors read as they do when it runs.",
    "sensors": "The sensors that could tell whether it is healthy are missing or stuck.",
    "no_model": "It has no model, and the fit fails.",
    "stopped": "It stopped with an episode open. Only healthy running closes that.",
    "delayed": "Its readings may be an upload, so the episode pages only if it lasts two minutes.",
}
_STEP_SHOWN_FOR = 3600 * SECOND


def unwatched(latest: dict[str, Any], current: Current, now: int) -> Cause | None:
    """`latest` is the state's `live` record."""
    if latest["late_run"] >= (1 if current.sounding(backlog=True) else MISSING_AFTER):
        return "late"
    if latest["doubt"] >= DOUBTFUL:
        return "running_rule"
    if latest["unjudged"] >= MISSING_AFTER:
        return "sensors"
    if current.episode is None:
        return None
    if latest["status"] == Status.stopped:
        return "stopped"
    return "delayed" if now < current.episode.pages_from else None


def clock_fault(
    latest: dict[str, Any], current: Current, settings: AssetSettings, now: int
) -> ClockFault | None:
    if latest["arrived"] and latest["time"] - latest["arrived"] > DELAY:
        return "ahead"
    # A mean is often stamped with the start of its period, and a sender may gather several.
    if latest["lag"] > max(2 * latest["period"], settings.silence_seconds or 0) * SECOND:
        return "behind"
    stepped = current.clock_stepped_at
    return "stepped" if stepped and now - stepped < _STEP_SHOWN_FOR else None
