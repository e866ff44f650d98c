"""Routes for an operator's actions and for settings."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Query, Response

from tailchain.api.routes.depends import AssetName, FleetOf, GroupName, Note, json_response
from tailchain.errors import NotFound
from tailchain.monitor.actions import Action
from tailchain.monitor.identity import identify_text
from tailchain.monitor.readings import to_datetime
from tailchain.monitor.state import Archive, LogEntry
from tailchain.monitor.undo import obstacle
from tailchain.settings.layers import Layer, describe_changes
from tailchain.store import operating
from tailchain.store.schema.record import Configuration

router = APIRouter(prefix="/v1", tags=["Operating"])

_ACTION_EXAMPLES: dict[str, Any] = {
    "accept": {"value": {"action": "accept", "episode": 3, "note": "New product grade"}},
    "mute": {"value": {"action": "mute", "seconds": 7200, "note": "Seal change"}},
}
Patch = Annotated[Layer, Body(examples=[{"shadow": True, "labels": {"site": "north"}, "k": None}])]


@dataclass(frozen=True, slots=True)
class LogView:
    time: datetime
    action: str
    summary: str
    note: str
    episode: int | None  # the first of `episodes`
    episodes: tuple[int, ...]
    id: int
    undoes: int | None
    undone: bool
    undoable: bool

    @staticmethod
    def of(entry: LogEntry, archive: Archive) -> LogView:
        step = next((each for each in archive.undo if each.entry == entry.id), None)
        return LogView(
            to_datetime(entry.time), entry.action, entry.summary, entry.note,
            next(iter(entry.episodes), None), entry.episodes, entry.id, entry.undoes,
            undone=any(each.undoes == entry.id for each in archive.log),
            undoable=step is not None and obstacle(archive, step) is None,
        )  # fmt: skip


@router.post("/assets/{asset}/actions", response_model=LogView)
async def act(
    asset: AssetName,
    action: Annotated[Action, Body(openapi_examples=_ACTION_EXAMPLES)],
    fleet: FleetOf,
    idempotency_key: Annotated[str | None, Header(description="Makes a retry safe.")] = None,
    dry_run: Annotated[bool, Query(description="Say what it would do, and do nothing.")] = False,
) -> Response:
    """Carry out an action, and give its entry in the action log."""
    key = None if idempotency_key is None else identify_text(idempotency_key)
    entry, archive = await operating.act(fleet, asset, action, key, dry_run=dry_run)
    return json_response(LogView.of(entry, archive))


@router.get("/assets/{asset}/actions", response_model=list[LogView])
async def action_log(asset: AssetName, fleet: FleetOf) -> Response:
    """The action log, newest first."""
    archive = await fleet.records.one(
        asset, ("format", "archive"), lambda _, record: record.archive()
    )
    return json_response([LogView.of(entry, archive) for entry in reversed(archive.log)])


@router.get("/assets/{asset}/settings")
async def get_settings(asset: AssetName, fleet: FleetOf) -> Configuration:
    """The asset's group, the settings given to it through the API, and those in effect."""
    return (await fleet.overview(asset)).configuration


@router.patch("/assets/{asset}/settings")
async def change_settings(
    asset: AssetName, patch: Patch, fleet: FleetOf, note: Note = ""
) -> Configuration:
    """Change settings or `group`; null inherits a setting again. It creates a missing asset."""
    return await operating.configure(fleet, asset, patch, note)


@router.get("/groups")
async def list_groups(fleet: FleetOf) -> dict[str, Layer]:
    return await fleet.groups.all()


@router.get("/groups/{group}")
async def get_group(group: GroupName, fleet: FleetOf) -> Layer:
    groups = await fleet.groups.all()
    if group not in groups:
        raise NotFound(f"there is no group named {group!r}")
    return groups[group]


@router.patch("/groups/{group}")
async def change_group(group: GroupName, patch: Patch, fleet: FleetOf, note: Note = "") -> Layer:
    """Create or change a group. `assets` lists name patterns, such as `pump-*`, that it claims."""
    await operating.change_group(fleet, group, patch)
    what = describe_changes(patch) if patch else "Created"
    await fleet.log("group", f"Group {group}: {what}", note)
    await fleet.spread_settings(note)
    return await get_group(group, fleet)


@router.delete("/groups/{group}", status_code=204)
async def delete_group(group: GroupName, fleet: FleetOf, note: Note = "") -> None:
    """Remove what the API set for a group. What the settings file says of it stays."""
    try:
        await fleet.groups.delete(group)
        remains = group in await fleet.groups.all()
        what = (
            f"Reset the group {group} to the settings file"
            if remains
            else f"Deleted the group {group}"
        )
        await fleet.log("delete", what, note)
    finally:  # also when this retries a deletion that was cut short
        await fleet.spread_settings(note)
