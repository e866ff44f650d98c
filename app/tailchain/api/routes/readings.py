"""Routes that take readings: live, or only to be scored."""

import asyncio
from typing import Any

import msgspec
from fastapi import APIRouter, Response

from tailchain.api.results import Result, result_views, with_rejected
from tailchain.api.routes.depends import AssetName, Body, FleetOf
from tailchain.errors import BadInput
from tailchain.ingest.formats.rest_json import Batch, decode_batch
from tailchain.limits import MAX_BATCH_ROWS
from tailchain.monitor.readings import MAX_MAGNITUDE
from tailchain.monitor.results import Results
from tailchain.wall_clock import clock

router = APIRouter(prefix="/v1/assets/{asset}", tags=["Readings"])

_THREAD_BYTES = 2**20  # a larger body is decoded off the event loop

_NUMBER = {
    "type": ["number", "boolean", "null"],
    "minimum": -MAX_MAGNITUDE,
    "maximum": MAX_MAGNITUDE,
}
_READING = {
    "type": "object",
    "required": ["values"],
    "additionalProperties": False,
    "properties": {
        "values": {"type": "object", "minProperties": 1, "additionalProperties": _NUMBER},
        "timestamp": {"type": ["string", "number", "null"], "format": "date-time"},
        "id": {"type": ["string", "integer", "null"]},
    },
}
_EXAMPLE = {
    "timestamp": "2027-01-02T08:00:00Z",
    "values": {"pressure": 2.71, "current": 1.32, "flow": None},
}
_NEXT_EXAMPLE = {
    "timestamp": "2027-01-02T08:00:01Z",
    "values": {"pressure": 2.69, "current": 1.35, "flow": 32.0},
}
JSON_READINGS = {
    "application/json": {
        "schema": {"anyOf": [_READING, {"type": "array", "items": _READING}]},
        "examples": {"one": {"value": _EXAMPLE}, "batch": {"value": [_EXAMPLE, _NEXT_EXAMPLE]}},
    }
}


def request_body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


@router.post(
    "/readings", response_model=Result | list[Result], openapi_extra=request_body(JSON_READINGS)
)
async def post_readings(asset: AssetName, body: Body, fleet: FleetOf) -> Response:
    """Score and record one reading, or an array of them. The first reading creates the asset."""
    try:
        batch, results = await decode_json(body, MAX_BATCH_ROWS), None
        if len(batch.readings):
            results = await fleet.take(asset, batch.readings, batch.identities)
    except BadInput as error:
        await fleet.reject(asset, "rest", [str(error)])
        raise
    if batch.errors:
        await fleet.reject(asset, "rest", list(batch.errors.values()))
    return Response(_answer(batch, results), media_type="application/json")


@router.post(
    "/score", response_model=Result | list[Result], openapi_extra=request_body(JSON_READINGS)
)
async def score(asset: AssetName, body: Body, fleet: FleetOf) -> Response:
    """Score readings as if they came next, and record nothing."""
    batch, results = await decode_json(body, MAX_BATCH_ROWS), None
    if len(batch.readings):
        size = batch.readings.values.size
        results = await fleet.run(
            asset, lambda transaction: transaction.score(batch.readings), values=size
        )
    return Response(_answer(batch, results), media_type="application/json")


async def decode_json(body: bytes, most_rows: int) -> Batch:
    if len(body) > _THREAD_BYTES:
        batch = await asyncio.to_thread(decode_batch, body, clock(), most_rows)
    else:
        batch = decode_batch(body, clock(), most_rows)
    if batch.single and batch.errors:
        raise BadInput(batch.errors[0])
    return batch


def _answer(batch: Batch, results: Results | None) -> bytes:
    views = with_rejected([] if results is None else result_views(results), batch.errors)
    return msgspec.json.encode(views[0] if batch.single else views)
