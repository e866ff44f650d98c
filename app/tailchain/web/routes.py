"""The operator page's files. `/` and `/static/` need no token, so they must hold no data."""

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from tailchain.web.policy import policy

router = APIRouter(include_in_schema=False)

_OWN = StaticFiles(packages=[("tailchain.web", "static")])
_PLOTLY = StaticFiles(packages=[("plotly", "package_data")])
_HEADERS = {
    "content-security-policy": policy(
        "'self'", "'self'", "connect-src 'self'", "img-src 'self'", "frame-ancestors 'none'"
    ),
    "cache-control": "no-cache",  # checked against its ETag, so that an upgrade shows at once
    "referrer-policy": "same-origin",
}


@router.get("/")
async def page(request: Request) -> Response:
    return await static("index.html", request)


@router.get("/static/{name}")
async def static(name: str, request: Request) -> Response:
    files = _PLOTLY if name == "plotly.min.js" else _OWN
    response = await files.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    return response
