"""The route for the fleet's log."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter, Response

from tailchain.api.routes.depends import FleetOf, json_response
from tailchain.monitor.readings import to_datetime
from tailchain.store import fleet_log

router = APIRouter(prefix="/v1", tags=["Operating"])


@dataclass(frozen=True, slots=True)
class FleetLogView:
    time: datetime
    action: fleet_log.FleetAction
    summary: str
    note: str
    asset: str | None


@router.get("/actions", response_model=list[FleetLogView])
async def fleet_actions(fleet: FleetOf, asset: str | None = None) -> Response:
    """Deletions, exports and changes to groups, newest first. Each asset has its own log too."""
    return json_response(
        [
            FleetLogView(to_datetime(each.time), each.action, each.summary, each.note, each.asset)
            for each in await fleet_log.read(fleet.bulk)
            if asset in (None, each.asset)
        ]
    )
