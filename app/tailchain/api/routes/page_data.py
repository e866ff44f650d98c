"""What only the operator page asks for. These routes may change with the page."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from tailchain.api.diagnose import diagnostics_of
from tailchain.api.routes.depends import AssetName, FleetOf, json_response
from tailchain.api.routes.episodes import episode_rows
from tailchain.errors import NotFound
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.model import Model
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.store.schema.recent import ScoredRows
from tailchain.web.charts import Charts, Recording, blamed_first, draw
from tailchain.web.sentences import what_is_wrong

router = APIRouter(prefix="/page", include_in_schema=False)

_POINTS = 800
_SENSORS_AT_ONCE = 8
# However many pages are open, charts take one core at most. The kernels release the GIL.
_drawing = ThreadPoolExecutor(1)

Search = Annotated[str, Query(max_length=200)]
Page = Annotated[int, Query(ge=0)]


@dataclass(frozen=True)
class Charted:
    sentence: str | None  # on the episode asked for, or else the open one
    charts: Charts
    sensors_found: int
    pages: int


@router.get("/assets/{asset}/charts")
async def asset_charts(
    asset: AssetName, fleet: FleetOf, search: Search = "", page: Page = 0
) -> Response:
    model, state, recent = await fleet.recent(asset)
    return await _view(model, state, recent, state.current.episode, search, page)


@router.get("/assets/{asset}/episodes/{episode}/charts")
async def episode_charts(
    asset: AssetName, episode: int, fleet: FleetOf, search: Search = "", page: Page = 0
) -> Response:
    model, state, found, rows = await episode_rows(fleet, asset, episode)
    return await _view(model, state, rows or ScoredRows.join([]), found, search, page)


@router.get("/assets/{asset}/diagnostics")
async def diagnostics(asset: AssetName, fleet: FleetOf) -> Response:
    model = await fleet.run(asset, lambda transaction: transaction.asset.model)
    if model is None:
        raise NotFound("this asset has no model yet")
    return Response(await diagnostics_of(model), media_type="application/json")


@router.get("/settings")
async def settings_schema() -> dict[str, Any]:
    return AssetSettings.model_json_schema()


async def _view(
    model: Model | None,
    state: State,
    rows: ScoredRows,
    episode: Episode | None,
    search: str,
    page: int,
) -> Response:
    def answer() -> Response:
        readings = rows.readings(state.current.sensors)
        sensors = _matching(blamed_first(readings.sensors, [episode] if episode else []), search)
        pages = max(-(-len(sensors) // _SENSORS_AT_ONCE), 1)
        shown = sensors[min(page, pages - 1) * _SENSORS_AT_ONCE :][:_SENSORS_AT_ONCE]
        charts = draw(Recording(readings, rows.results, state.episodes(), model), shown, _POINTS)
        sentence = what_is_wrong(episode) if episode else None
        return json_response(Charted(sentence, charts, len(sensors), pages))

    return await asyncio.get_running_loop().run_in_executor(_drawing, answer)


def _matching(names: Sequence[str], search: str) -> list[str]:
    return [name for name in names if search.casefold() in name.casefold()]
