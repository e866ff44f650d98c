"""What only the operator page asks for. These routes may change with the page."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from tailchain.api.diagnose import diagnostics_of
from tailchain.api.http.access import Access, Refused
from tailchain.api.routes.depends import AssetName, ConfigOf, FleetOf, json_response
from tailchain.api.routes.episodes import episode_rows, faults_like
from tailchain.api.routes.sensor_pages import PageAsked
from tailchain.errors import NotFound
from tailchain.monitor.episode_view import EpisodeView
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.model import Model
from tailchain.monitor.results import Results
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.store.schema.recent import ScoredRows
from tailchain.store.transfer import export_asset
from tailchain.web.charts import Charts, Recording, blamed_first, draw
from tailchain.words.sentences import at_the_peak, latest_blame, right_now

router = APIRouter(prefix="/page", include_in_schema=False)

_POINTS = 800
_SENSORS_AT_ONCE = 8
# However many pages are open, charts take one core at most. The kernels release the GIL.
_drawing = ThreadPoolExecutor(1)


@dataclass(frozen=True)
class Finding:
    episode: EpisodeView
    now: str | None  # while it is open
    peak: str
    alike: list[EpisodeView]


@dataclass(frozen=True)
class Charted:
    """Words, tables and charts as of one commit, so that they agree while a fault grows."""

    finding: Finding | None  # on the episode asked for, or else the open one
    episodes: list[EpisodeView]  # the open ones, then the newest
    charts: Charts
    sensors_found: int
    pages: int


@router.get("/session")
async def session(request: Request, fleet: FleetOf, config: ConfigOf) -> dict[str, bool]:
    """What the caller may do. Every view keeps asking, so it also reveals an outage."""
    await fleet.check_format()
    try:
        Access(config, ()).check("PATCH", "/v1/groups", b"", dict(request.headers.raw))
    except Refused:
        return {"may_operate": False}
    return {"may_operate": True}


@router.get("/assets/{asset}/charts")
async def asset_charts(asset: AssetName, fleet: FleetOf, asked: PageAsked) -> Response:
    model, state, recent = await fleet.recent(asset)
    return await _view(asset, model, state, recent, state.current.episode, asked)


@router.get("/assets/{asset}/episodes/{episode}/charts")
async def episode_charts(
    asset: AssetName, episode: int, fleet: FleetOf, asked: PageAsked
) -> Response:
    model, state, found, rows = await episode_rows(fleet, asset, episode)
    return await _view(asset, model, state, rows or ScoredRows.join([]), found, asked)


@router.get("/assets/{asset}/diagnostics")
async def diagnostics(asset: AssetName, fleet: FleetOf) -> Response:
    model = await fleet.run(asset, lambda transaction: transaction.asset.model)
    if model is None:
        raise NotFound("this asset has no model yet")
    answer = await diagnostics_of(model, partial(export_asset, fleet, asset))
    return Response(answer, media_type="application/json")


@router.get("/settings")
async def settings_schema() -> dict[str, Any]:
    return AssetSettings.model_json_schema()


async def _view(
    asset: str,
    model: Model | None,
    state: State,
    rows: ScoredRows,
    episode: Episode | None,
    asked: PageAsked,
) -> Response:
    def answer() -> Response:
        readings, finding = rows.readings(state.current.sensors), None
        sensors = blamed_first(readings.sensors, [episode] if episode else [])
        if model and model.summary.drift and not episode:
            drifting = (part.sensor for part in model.summary.drift_sensors)
            sensors = list(dict.fromkeys([*drifting, *sensors]))
        if episode:
            view, now = EpisodeView.of(asset, episode), None
            if episode.quiet_since is None and not episode.backlog:
                blame = latest_blame(Results(rows.results, rows.contributions, readings.sensors))
                sensors = list(dict.fromkeys([*(part.sensor for part in blame), *sensors]))
                now = right_now(blame)
            finding = Finding(view, now, at_the_peak(episode), faults_like(view, state))
        shown, found, pages = asked.among(sensors, _SENSORS_AT_ONCE)
        recording = Recording(readings, rows.results, state.episodes(), model)
        charts = draw(recording, shown, _POINTS, peak_of=episode)
        listed = sorted(state.episodes(), key=lambda each: (each.end is not None, -each.id))
        episodes = [EpisodeView.of(asset, each) for each in listed]
        return json_response(Charted(finding, episodes, charts, found, pages))

    return await asyncio.get_running_loop().run_in_executor(_drawing, answer)
