"""Routes for statuses, and for moving or deleting whole assets."""

import asyncio
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response

from tailchain.api.routes.depends import AssetName, ConfigOf, FleetOf, Note, json_response
from tailchain.api.status import AssetStatus, DamagedStatus, RejectionView, status_of
from tailchain.errors import Unreadable
from tailchain.settings.config import Config
from tailchain.store import transfer
from tailchain.store.fleet import Fleet
from tailchain.store.overview import Damaged, Overview
from tailchain.store.schema.codec import reading
from tailchain.wall_clock import clock

router = APIRouter(prefix="/v1", tags=["Assets"])

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@dataclass(frozen=True, slots=True)
class Rejections:
    total: int
    latest: list[RejectionView]


async def _status_response(fleet: Fleet, config: Config, asset: str, code: int = 200) -> Response:
    try:
        return json_response(_status(await fleet.overview(asset), config), code)
    except Unreadable as error:
        return json_response(DamagedStatus(asset, str(error)), code)


@router.get("/assets", response_model=list[AssetStatus | DamagedStatus])
async def list_assets(fleet: FleetOf, config: ConfigOf) -> Response:
    """Every asset's status, worst first: by concern, then by how far it has gone."""
    statuses = [_status(each, config) async for each in fleet.overviews()]
    return json_response(sorted(statuses, key=_badness, reverse=True))


@router.get("/assets/{asset}", response_model=AssetStatus | DamagedStatus)
async def get_asset(asset: AssetName, fleet: FleetOf, config: ConfigOf) -> Response:
    return await _status_response(fleet, config, asset)


@router.delete("/assets/{asset}", status_code=204)
async def delete_asset(asset: AssetName, fleet: FleetOf, note: Note = "") -> None:
    """Remove everything stored about the asset, and with it its metrics."""
    await fleet.delete(asset)
    await fleet.log("delete", f"Deleted the asset {asset}", note, asset)


@router.get("/assets/{asset}/export", response_class=Response, responses={200: {"content": _FILE}})
async def export_asset(asset: AssetName, fleet: FleetOf) -> Response:
    """The asset's window, episodes, action log and own settings, as one file."""
    content = await transfer.export_asset(fleet, asset)
    await fleet.log("export", f"Exported the asset {asset}", asset=asset)
    return Response(content, media_type="application/octet-stream")


@router.post(
    "/assets/{asset}/import",
    status_code=201,
    response_model=AssetStatus,
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def import_asset(
    asset: AssetName,
    request: Request,
    fleet: FleetOf,
    config: ConfigOf,
    sibling: bool = False,
    note: Note = "",
) -> Response:
    """Create an asset from an export. A sibling takes what was learnt but no episodes or counts."""
    exported = await asyncio.to_thread(transfer.parse_export, await request.body())
    await transfer.import_asset(fleet, asset, exported, sibling=sibling, note=note)
    return await _status_response(fleet, config, asset, 201)


@router.get("/rejections", response_model=Rejections)
async def list_rejections(fleet: FleetOf) -> Response:
    """Rejected input that named no existing asset."""
    total, latest = await fleet.unattributed_rejections()
    return json_response(Rejections(total, [RejectionView.of(each) for each in latest]))


def _status(overview: Overview | Damaged, config: Config) -> AssetStatus | DamagedStatus:
    try:
        with reading(f"the stored state of {overview.name!r}"):
            return status_of(overview, config.mapping, clock())
    except Unreadable as error:
        return DamagedStatus(overview.name, str(error))


def _badness(status: AssetStatus | DamagedStatus) -> tuple[int, float]:
    """Only measures that change slowly, so that a list in this order holds still."""
    if isinstance(status, DamagedStatus):
        return status.rank, 0
    if status.episode:
        return status.rank, status.episode.peak_level
    if status.concern == "drift" and status.model:
        return status.rank, status.model.drift_level or 0
    if status.concern == "silent" and status.last_seen:
        return status.rank, -status.last_seen.timestamp()
    return status.rank, len(status.missing_sensors) + len(status.stuck_sensors)
