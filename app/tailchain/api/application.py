"""Wires the routes, the store and the background chores into one ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from tailchain.api.http.access import Access
from tailchain.api.http.gate import Gate, http_status
from tailchain.api.http.problems import problem
from tailchain.api.metrics import collector
from tailchain.api.metrics.traffic import Traffic
from tailchain.api.routes import (
    assets,
    episodes,
    fleet_log,
    history,
    morning,
    operate,
    page_data,
    readings,
    sources,
    trends,
)
from tailchain.api.routes.depends import FleetOf
from tailchain.errors import TailchainError, TryAgain
from tailchain.ingest.assembly.assembler import expire
from tailchain.runtime import repeat
from tailchain.settings.config import Config
from tailchain.settings.layers import explain
from tailchain.store.fleet import Fleet
from tailchain.store.write.pieces import store_parked
from tailchain.web import routes as page

_SWEEP_SECONDS = 0.5
_TRAFFIC_SECONDS = 5
_INDEX_SECONDS = 60

health = APIRouter(tags=["Service"])


@dataclass(frozen=True)
class Problem:
    error: str


@health.get("/healthz")
async def healthz() -> dict[str, str]:
    """Whether the process is alive."""
    return {"status": "ok"}


@health.get("/readyz")
async def readyz(request: Request, fleet: FleetOf) -> dict[str, str]:
    """Whether readings can be taken: Redis answers, and this process's settings are in effect."""
    await fleet.check_format()
    if not request.app.state.settled:
        raise TryAgain("the settings are still being applied")
    return {"status": "ready"}


_PARTS = (
    sources,
    readings,
    history,
    assets,
    morning,
    episodes,
    operate,
    trends,
    fleet_log,
    collector,
    page_data,
    page,
)
ROUTERS: tuple[APIRouter, ...] = (*(part.router for part in _PARTS), health)


def create_app(config: Config) -> Gate:
    fleet = Fleet(config)
    traffic = Traffic(fleet.bulk)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async def settle() -> None:
            if not app.state.settled:
                await fleet.check_format()
                await fleet.migrator.migrate_all()
                await fleet.spread_settings("The service's settings changed")
                app.state.settled = True

        close_overdue = partial(fleet.overdue, partial(expire, mapping=config.mapping))
        chores = asyncio.gather(
            repeat(settle, 0.1),
            repeat(close_overdue, _SWEEP_SECONDS),
            repeat(partial(store_parked, fleet, config.mapping), _SWEEP_SECONDS),
            repeat(traffic.save, _TRAFFIC_SECONDS),
            repeat(fleet.mend_index, _INDEX_SECONDS),
        )
        yield
        chores.cancel()
        await asyncio.gather(chores, return_exceptions=True)
        await traffic.save()
        await fleet.close()

    app = FastAPI(
        title="Tailchain",
        summary="Streaming condition monitoring with calibrated p-values and no fault labels",
        version=version("tailchain"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_oauth2_redirect_url=None,
        responses={"4XX": {"model": Problem}, 503: {"model": Problem}},
        exception_handlers=dict.fromkeys(
            (TailchainError, RequestValidationError, HTTPException), _problem
        ),
    )
    app.state.config, app.state.fleet, app.state.traffic = config, fleet, traffic
    app.state.settled = False
    for router in ROUTERS:
        app.include_router(router)
    if config.has_tokens:
        _offer_token_field(app)
    source_paths = [route.path for route in sources.router.routes]  # type: ignore[attr-defined]
    return Gate(app, fleet, Access(config, source_paths), traffic)


def _offer_token_field(app: FastAPI) -> None:
    """The gate checks tokens, so FastAPI does not know to ask for one at /docs."""
    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]


async def _problem(request: Request, error: Exception) -> Response:
    status, reason, headers = http_status(error), str(error), None
    if isinstance(error, RequestValidationError):
        status, reason = 422, explain(error.errors())
    elif isinstance(error, HTTPException):
        status, reason, headers = error.status_code, error.detail, error.headers
        if status == 404:
            reason = f"there is nothing at {request.scope['path'][:200]}: /docs lists the routes"
        elif status == 405:
            reason = f"this address does not take {request.method}: /docs lists the routes"
    elif isinstance(error, TryAgain):
        headers = {"retry-after": "1"}
    status, body = problem(request.scope["path"], status, reason)
    return Response(body, status, headers, "application/json")
