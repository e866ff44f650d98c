"""Routes that take readings: live, as healthy history, or only to be scored."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import TypeAdapter, ValidationError

from tailchain.api.results import Result, result_views, with_rejected
from tailchain.api.routes.depends import AssetName, Body, FleetOf, json_response
from tailchain.errors import BadInput
from tailchain.ingest.formats.rest_json import Batch, decode_batch
from tailchain.limits import MAX_BATCH_ROWS, MAX_BODY_BYTES, MAX_HISTORY_ROWS
from tailchain.monitor.readings import MAX_MAGNITUDE, Readings
from tailchain.monitor.results import Results
from tailchain.settings.layers import explain
from tailchain.store.write.writer import clock

router = APIRouter(prefix="/v1/assets/{asset}", tags=["Readings"])

_THREAD_BYTES = 2**20  # a larger body is decoded off the event loop
_ERRORS_SHOWN = 20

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
_JSON = {
    "application/json": {
        "schema": {"anyOf": [_READING, {"type": "array", "items": _READING}]},
        "examples": {"one": {"value": _EXAMPLE}, "batch": {"value": [_EXAMPLE, _NEXT_EXAMPLE]}},
    }
}
_CSV = {
    "text/csv": {
        "schema": {"type": "string"},
        "example": "time,pressure,current\n2027-01-02T08:00:00Z,2.71,1.32\n",
    }
}


def _body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


@dataclass(frozen=True, slots=True)
class HistoryReceipt:
    rows: int
    duplicate: bool  # these very rows were loaded before, and were not loaded again
    sensors: tuple[str, ...]
    rejected: int
    notes: tuple[str, ...]


@router.post("/readings", response_model=Result | list[Result], openapi_extra=_body(_JSON))
async def post_readings(asset: AssetName, body: Body, fleet: FleetOf) -> Response:
    """Score and record one reading, or an array of them. The first reading creates the asset."""
    try:
        batch, results = await _decode(body, MAX_BATCH_ROWS), None
        if len(batch.readings):
            results = await fleet.take(asset, batch.readings, batch.identities)
    except BadInput as error:
        await fleet.reject(asset, "rest", [str(error)])
        raise
    if batch.errors:
        await fleet.reject(asset, "rest", list(batch.errors.values()))
    return Response(_answer(batch, results), media_type="application/json")


@router.post("/score", response_model=Result | list[Result], openapi_extra=_body(_JSON))
async def score(asset: AssetName, body: Body, fleet: FleetOf) -> Response:
    """Score readings as if they came next, and record nothing."""
    batch, results = await _decode(body, MAX_BATCH_ROWS), None
    if len(batch.readings):
        size = batch.readings.values.size
        results = await fleet.run(
            asset, lambda transaction: transaction.score(batch.readings), values=size
        )
    return Response(_answer(batch, results), media_type="application/json")


@router.post(
    "/history", status_code=202, response_model=HistoryReceipt, openapi_extra=_body(_JSON | _CSV)
)
async def post_history(
    asset: AssetName,
    request: Request,
    fleet: FleetOf,
    ignore: Annotated[list[str] | None, Query(description="CSV columns to leave out.")] = None,
    keep: Annotated[list[str] | None, Query(description="CSV columns to use after all.")] = None,
) -> Response:
    """Load readings known to be healthy. The fit follows.

    For CSV, each of the command line's file options is a query parameter, such as `time_column`.
    """
    body, errors = await request.body(), {}
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "text/csv" or (kind != "application/json" and body.lstrip()[:1] not in b"[{"):
        options = dict(request.query_params) | {"ignore": ignore or (), "keep": keep or ()}
        readings, notes = await asyncio.to_thread(_read_csv, body, options)
    else:
        batch = await _decode(body, MAX_HISTORY_ROWS)
        readings, errors = (
            batch.readings[np.argsort(batch.readings.times, kind="stable")],
            batch.errors,
        )
        notes = tuple(f"row {row}: {errors[row]}" for row in list(errors)[:_ERRORS_SHOWN])
    if np.isnan(readings.values).all():
        raise BadInput("; ".join(("the history holds no usable reading", *notes[:3])))
    loaded = await fleet.run(
        asset,
        lambda transaction: transaction.load_history(readings),
        creates=True,
        values=readings.values.size,
    )
    receipt = HistoryReceipt(len(readings), not loaded, readings.sensors, len(errors), notes)
    return json_response(receipt, 202)


async def _decode(body: bytes, most_rows: int) -> Batch:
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


def _read_csv(body: bytes, options: dict[str, Any]) -> tuple[Readings, tuple[str, ...]]:
    from tailchain.ingest.files import FileOptions, read_table  # polars is slow to import

    if unknown := options.keys() - FileOptions.__dataclass_fields__.keys():
        raise BadInput(f"{min(unknown)[:60]!r} is not an option for reading a file")
    try:
        parsed = TypeAdapter(FileOptions).validate_python(options)
    except ValidationError as error:
        raise BadInput(explain(error.errors())) from None
    table = read_table(body, parsed, max_bytes=MAX_BODY_BYTES)
    if len(table.assets) > 1:
        raise BadInput("the file holds several assets: load it with `tailchain send --history`")
    return table.readings, table.notes
