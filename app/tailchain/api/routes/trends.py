"""Routes for trends, time to act, and like machines."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response

from tailchain.api.routes.depends import (
    CSV_ROUTE,
    AssetName,
    FleetOf,
    GroupName,
    csv_response,
    json_response,
)
from tailchain.api.routes.sensor_pages import PageAsked
from tailchain.errors import NotFound
from tailchain.monitor.trends.common import GroupComparison
from tailchain.monitor.trends.report import TrendRow, trend_columns
from tailchain.monitor.trends.summary import SensorTrend
from tailchain.store.retired import read_retired
from tailchain.store.trends import compare_group, read_trends
from tailchain.web.trend_charts import draw_trends

router = APIRouter(tags=["Trends"])

Sensor = Annotated[str | None, Query(max_length=200, description="Only this sensor.")]

_SENSORS_AT_ONCE = 6


@router.get("/v1/assets/{asset}/trends", response_model=list[TrendRow])
async def list_trends(asset: AssetName, fleet: FleetOf, sensor: Sensor = None) -> Response:
    """Each sensor's daily mean over running time, and what the baseline expects of it."""
    return json_response(await _rows(fleet, asset, sensor))


@router.get("/v1/assets/{asset}/trends.csv", **CSV_ROUTE)
async def export_trends(asset: AssetName, fleet: FleetOf, sensor: Sensor = None) -> Response:
    """The same, as CSV that is safe in a spreadsheet."""
    rows = await _rows(fleet, asset, sensor)
    return await csv_response("trends.csv", lambda: trend_columns(rows))


@router.get("/v1/assets/{asset}/outlook", response_model=list[SensorTrend])
async def get_outlook(asset: AssetName, fleet: FleetOf) -> Response:
    """Each sensor's present deviation and its days to a limit, the most pressing first."""
    return json_response((await read_trends(fleet, asset))[0].outlook)


@router.get("/v1/groups/{group}/comparison", response_model=GroupComparison)
async def get_comparison(group: GroupName, fleet: FleetOf) -> Response:
    """How each machine differs from its siblings, and what most of them have in common."""
    return json_response(await compare_group(fleet, group))


@router.get("/page/assets/{asset}/trends", include_in_schema=False)
async def trend_charts(asset: AssetName, fleet: FleetOf, asked: PageAsked) -> Response:
    trends, state = await read_trends(fleet, asset)
    shown, found, pages = asked.among(trends.charted(), _SENSORS_AT_ONCE)
    episodes = [*await read_retired(fleet.bulk, asset, state), *state.episodes()]
    drawn = await asyncio.to_thread(draw_trends, trends, shown, episodes)
    return json_response({"drawn": drawn, "sensors_found": found, "pages": pages})


async def _rows(fleet: FleetOf, asset: str, sensor: str | None) -> list[TrendRow]:
    trends = (await read_trends(fleet, asset))[0]
    if sensor is not None and sensor not in trends.sensors:
        raise NotFound(f"this asset has no sensor {sensor!r}")
    return await asyncio.to_thread(trends.rows, asset, sensor)
