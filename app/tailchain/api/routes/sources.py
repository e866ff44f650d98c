"""Routes for senders that speak InfluxDB's or Prometheus's protocol.

A bad line or sample is counted and shown in the status, and the reply is still 204: most of these
senders either drop a whole batch after a 4xx or resend it for ever.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from tailchain.api.http.problems import REMOTE_WRITE_PATH
from tailchain.api.routes.depends import ConfigOf, FleetOf
from tailchain.errors import BadInput, Unreadable
from tailchain.ingest.assembly.pieces import Decoded
from tailchain.ingest.formats.line_protocol import decode_lines
from tailchain.ingest.formats.remote_write import VERSION_1, VERSION_2, decode_remote_write
from tailchain.store.fleet import Fleet
from tailchain.store.write.parking import NO_ROOM
from tailchain.store.write.pieces import store_pieces
from tailchain.wall_clock import clock

router = APIRouter(tags=["sources"])


_INFLUX_VERSION = {"X-Influxdb-Version": "1.8.0"}  # the first to have both write routes
_THREAD_FROM_BYTES = 512 << 10  # a larger body would hold up other requests for too long


def _body(media_type: str, example: str) -> dict[str, Any]:
    content = {media_type: {"schema": {"type": "string"}, "example": example}}
    return {"requestBody": {"content": content}}


_LINES = _body("text/plain", "pump,asset=pump-7 pressure=2.71,current=1.32 1798876800000000000")


@router.post("/write", status_code=204, openapi_extra=_LINES)
@router.post("/api/v2/write", status_code=204, openapi_extra=_LINES)
async def write_lines(
    request: Request, fleet: FleetOf, config: ConfigOf, precision: str = "ns"
) -> Response:
    """Take InfluxDB line protocol. The database, organisation and bucket are ignored."""
    body, source = await request.body(), "line protocol"
    decoded = await _decode(
        fleet, source, body, lambda: decode_lines(body, precision or "ns", config.mapping, clock())
    )
    _refuse_lost(await store_pieces(fleet, decoded, source, config.mapping))
    return Response(status_code=204, headers=_INFLUX_VERSION)


@router.post(REMOTE_WRITE_PATH, status_code=204, openapi_extra=_body("application/x-protobuf", ""))
async def remote_write(request: Request, fleet: FleetOf, config: ConfigOf) -> Response:
    """Take Prometheus remote write 1.0 or 2.0."""
    # Only this header tells the versions apart: one's body decodes as an empty one of the other.
    _, _, message = request.headers.get("content-type", "").partition("proto=")
    version = message.partition(";")[0].strip('" ') or VERSION_1
    encoding = request.headers.get("content-encoding", "snappy").lower()
    if version not in (VERSION_1, VERSION_2) or encoding not in ("snappy", "zstd"):
        raise HTTPException(415, f"send {VERSION_1} or {VERSION_2}, packed with snappy or zstd")
    body, source = await request.body(), "remote write"
    written = await _decode(
        fleet, source, body, lambda: decode_remote_write(body, config.mapping, version, encoding)
    )
    _refuse_lost(await store_pieces(fleet, written, source, config.mapping, patient=True))
    if version == VERSION_1:
        return Response(status_code=204)

    refused = sum(written.rejected.values()) - written.histograms
    counts = {"Samples": max(written.samples - refused, 0), "Histograms": 0, "Exemplars": 0}
    headers = {f"X-Prometheus-Remote-Write-{kind}-Written": str(n) for kind, n in counts.items()}
    if written.reasons:  # Version 2.0 forbids a success, and its senders do not retry a 400.
        raise HTTPException(400, next(iter(written.reasons.values()))[0], headers)
    return Response(status_code=204, headers=headers)


@router.api_route("/ping", methods=["GET", "HEAD"], include_in_schema=False)
async def ping() -> Response:
    return Response(status_code=204, headers=_INFLUX_VERSION)


@router.post("/query", include_in_schema=False)
async def query(request: Request) -> Response:
    """Telegraf asks for its database to be created when it starts."""
    asked = (await request.body())[:1000].lower() + request.url.query.lower().encode()
    if b"q=create" not in asked:
        raise BadInput("Tailchain takes InfluxDB's writes, but answers no queries")
    return JSONResponse({"results": [{"statement_id": 0}]}, headers=_INFLUX_VERSION)


def _refuse_lost(assets: list[str]) -> None:
    """Telegraf, Prometheus and vmagent all log a 409 and go on to their next batch."""
    if assets:
        others = f", as for {len(assets) - 1} more" if len(assets) > 1 else ""
        raise Unreadable(f"asset {assets[0]!r}: {NO_ROOM}{others}. The rest is stored")


async def _decode[Found: Decoded](
    fleet: Fleet, source: str, body: bytes, decode: Callable[[], Found]
) -> Found:
    try:
        return decode() if len(body) < _THREAD_FROM_BYTES else await asyncio.to_thread(decode)
    except BadInput as error:
        await fleet.reject(None, source, [str(error)])
        raise
