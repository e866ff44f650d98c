"""What routes are given, and how they answer."""

import asyncio
import io
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from fastapi import Depends, Path, Query, Request, Response

from tailchain.limits import check_name
from tailchain.settings.config import Config
from tailchain.store.fleet import Fleet
lazy from tailchain.ingest.csv_output import write_csv


async def _fleet(request: Request) -> Fleet:
    fleet: Fleet = request.app.state.fleet
    return fleet


async def _config(request: Request) -> Config:
    config: Config = request.app.state.config
    return config


async def _body(request: Request) -> bytes:
    return await request.body()


# The gate leaves "/" and "%" escaped within a path segment, so that a name may hold either.
async def _asset(asset: Annotated[str, Path(examples=["pump-1"])]) -> str:
    return check_name("asset", unquote(asset))


async def _group(group: Annotated[str, Path(examples=["pumps"])]) -> str:
    return check_name("group", unquote(group))


Body = Annotated[bytes, Depends(_body)]
FleetOf = Annotated[Fleet, Depends(_fleet)]
ConfigOf = Annotated[Config, Depends(_config)]
AssetName = Annotated[str, Depends(_asset)]
GroupName = Annotated[str, Depends(_group)]
Note = Annotated[str, Query(max_length=500, description="Kept in the action log.")]

CSV_ROUTE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/csv": {}}}},
}


def json_response(content: Any, status: int = 200) -> Response:
    """Skips FastAPI's own encoder, which is a hundred times slower and refuses NaN."""
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def csv_response(name: str, columns: Callable[[], dict[str, list[Any]]]) -> Response:
    def write() -> bytes:
        write_csv(columns(), file := io.BytesIO())
        return file.getvalue()

    download = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(await asyncio.to_thread(write), media_type="text/csv", headers=download)
