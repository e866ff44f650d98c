"""The route for the morning's list."""

from dataclasses import dataclass

from fastapi import APIRouter, Response

from tailchain.api.routes.depends import FleetOf, json_response
from tailchain.api.status import condition_of
from tailchain.errors import Unreadable
from tailchain.monitor.morning import Need, need_of
from tailchain.monitor.readings import SECOND
from tailchain.store.overview import Damaged, Overview
from tailchain.store.schema.codec import reading
from tailchain.wall_clock import clock

router = APIRouter(prefix="/v1", tags=["Assets"])


@dataclass(frozen=True, slots=True)
class MorningList:
    assets: int  # in the fleet
    warming_up: int  # of those, which cannot be judged yet
    needs: list[Need]


@router.get("/morning", response_model=MorningList)
async def morning_list(fleet: FleetOf) -> Response:
    """The assets that need a person, the most pressing first."""
    assets, warming_up, needs, now = 0, 0, [], clock()
    async for overview in fleet.overviews():
        need, warming = _judge(overview, now)
        assets, warming_up = assets + 1, warming_up + warming
        needs += [need] if need else []
    needs.sort(key=lambda each: each.rank)
    return json_response(MorningList(assets, warming_up, needs))


def _judge(overview: Overview | Damaged, now: int) -> tuple[Need | None, bool]:
    """Also gives whether it is warming up."""
    name = overview.name
    try:
        if isinstance(overview, Damaged) or overview.lost_model:
            raise Unreadable(name)
        with reading(name):
            condition = condition_of(overview, now)
            idle = max(now - overview.last_seen, 0) / SECOND if overview.last_seen else 0
            trend = overview.trends.leading
            need = need_of(name, overview.state, condition, overview.summary, trend, idle)
            return need, condition.warm_up_progress < 1
    except Unreadable:
        return Need(name, ("unwatched",), "input", unwatched="Its stored data is damaged."), False
