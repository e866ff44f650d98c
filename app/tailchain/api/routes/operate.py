"""Routes for an operator's actions and for settings."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Response

from tailchain.api.routes.assets import Note
from tailchain.api.routes.depends import AssetName, FleetOf, GroupName, json_response
from tailchain.errors import NotFound
from tailchain.monitor.actions import Action
from tailchain.monitor.identity import identify_text
from tailchain.monitor.readings import to_datetime
from tailchain.monitor.state import LogEntry
from tailchain.settings.layers import Layer, describe_changes
from tailchain.store.schema.record import Configuration
from tailchain.store.write.transaction import Transaction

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
    episode: int | None

    @staticmethod
    def of(entry: LogEntry) -> "LogView":
        time = to_datetime(entry.time)
        return LogView(time, entry.action, entry.summary, entry.note, entry.episode)


@router.post("/assets/{asset}/actions", response_model=LogView)
async def act(
    asset: AssetName,
    action: Annotated[Action, Body(openapi_examples=_ACTION_EXAMPLES)],
    fleet: FleetOf,
    idempotency_key: Annotated[str | None, Header(description="Makes a retry safe.")] = None,
) -> Response:
    """Carry out an action, and give its entry in the action log."""
    receipt = None if idempotency_key is None else identify_text(idempotency_key)

    def carry_out(transaction: Transaction) -> LogEntry:
        transaction.act(action, receipt)
        log = transaction.state.archive.log
        return next((each for each in reversed(log) if each.action == action.action), log[-1])

    return json_response(LogView.of(await fleet.run(asset, carry_out)))


@router.get("/assets/{asset}/actions", response_model=list[LogView])
async def action_log(asset: AssetName, fleet: FleetOf) -> Response:
    """The action log, newest first."""
    log = await fleet.records.one(
        asset, ("format", "archive"), lambda _, record: record.archive().log
    )
    return json_response([LogView.of(entry) for entry in reversed(log)])


@router.get("/assets/{asset}/settings")
async def get_settings(asset: AssetName, fleet: FleetOf) -> Configuration:
    """The asset's group, the settings given to it through the API, and those in effect."""
    return (await fleet.overview(asset)).configuration


@router.patch("/assets/{asset}/settings")
async def change_settings(
    asset: AssetName, patch: Patch, fleet: FleetOf, note: Note = ""
) -> Configuration:
    """Change settings or `group`; null inherits a setting again. It creates a missing asset."""
    return await fleet.configure(asset, patch, note)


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
    await fleet.groups.change(group, patch)
    what = describe_changes(patch) if patch else "Created"
    await fleet.log("group", f"Group {group}: {what}", note)
    await fleet.spread_settings(note)
    return await get_group(group, fleet)


@router.delete("/groups/{group}", status_code=204)
async def delete_group(group: GroupName, fleet: FleetOf, note: Note = "") -> None:
    """Remove what the API set for a group. What the settings file says of it stays."""
    try:
        await fleet.groups.delete(group)
        await fleet.log("delete", f"Deleted the group {group}", note)
    finally:  # also when this retries a deletion that was cut short
        await fleet.spread_settings(note)
