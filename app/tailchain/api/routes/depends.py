"""What routes are given, and how they answer."""

from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from fastapi import Depends, Path, Request, Response

from tailchain.limits import check_name
from tailchain.settings.config import Config
from tailchain.store.fleet import Fleet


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


def json_response(content: Any, status: int = 200) -> Response:
    """Skips FastAPI's own encoder, which is a hundred times slower and refuses NaN."""
    return Response(msgspec.json.encode(content), status, media_type="application/json")
