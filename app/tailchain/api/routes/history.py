"""Routes that take healthy history: for one asset, or for all those in a file."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response

from tailchain.api.routes.depends import AssetName, Body, FleetOf, json_response
from tailchain.api.routes.readings import JSON_READINGS, decode_json, request_body
from tailchain.api.uploads import History, advise_on, read_upload
from tailchain.errors import BadInput
from tailchain.limits import MAX_HISTORY_ROWS
from tailchain.store.fleet import Fleet

router = APIRouter(prefix="/v1", tags=["Readings"])

_ERRORS_SHOWN = 20
_FILES = {
    "text/csv": {
        "schema": {"type": "string"},
        "example": "time,pressure,current\n2027-01-02T08:00:00Z,2.71,1.32\n",
    },
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}


@dataclass(frozen=True, slots=True)
class HistoryReceipt:
    asset: str
    rows: int
    duplicate: bool  # these very rows were loaded before, and were not loaded again
    sensors: tuple[str, ...]
    rejected: int
    notes: tuple[str, ...]
    advice: tuple[str, ...] = ()  # on one asset's file: the lines that `tailchain advise` prints


async def _options(
    request: Request,
    ignore: Annotated[list[str] | None, Query(description="A file's columns to leave out.")] = None,
    keep: Annotated[list[str] | None, Query(description="Columns to use after all.")] = None,
    exclude: Annotated[
        list[str] | None, Query(description="A span to keep out: START,END or START,END,ASSET.")
    ] = None,
) -> dict[str, Any]:
    repeated = {"ignore": ignore, "keep": keep, "exclude": exclude}
    return dict(request.query_params) | {name: given for name, given in repeated.items() if given}


Options = Annotated[dict[str, Any], Depends(_options)]


@router.post(
    "/assets/{asset}/history",
    status_code=202,
    response_model=HistoryReceipt,
    openapi_extra=request_body(JSON_READINGS | _FILES),
)
async def post_history(
    asset: AssetName, request: Request, body: Body, options: Options, fleet: FleetOf
) -> Response:
    """Load readings known to be healthy, as JSON or as a file. The fit follows.

    For a file, each of the command line's file options is a query parameter, such as `until`.
    """
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "text/csv" or (kind != "application/json" and body.lstrip()[:1] not in b"[{"):
        [history] = await read_upload(body, options, asset)
        receipt = await _load(fleet, history)
        settings = (await fleet.overview(asset)).configuration.effective
        return json_response(replace(receipt, advice=await advise_on(history, settings)), 202)
    if cutting := options.keys() & {"from", "until", "train_until", "exclude"}:
        raise BadInput(f"{min(cutting)} applies to a file; in JSON, send only the rows to learn")
    batch = await decode_json(body, MAX_HISTORY_ROWS)
    readings, errors = batch.readings[np.argsort(batch.readings.times, kind="stable")], batch.errors
    notes = tuple(f"row {row}: {errors[row]}" for row in list(errors)[:_ERRORS_SHOWN])
    history = History(asset, readings, notes)
    return json_response(await _load(fleet, history, len(errors)), 202)


@router.post(
    "/history",
    status_code=202,
    response_model=list[HistoryReceipt],
    openapi_extra=request_body(_FILES),
)
async def post_histories(body: Body, options: Options, fleet: FleetOf) -> Response:
    """Load the history of every asset in a file, told apart by `tag_pattern` or `asset_column`."""
    receipts: list[HistoryReceipt] = []
    for history in await read_upload(body, options, None):
        try:
            receipts.append(await _load(fleet, history))
        except BadInput as error:
            loaded = f"the {len(receipts):,} asset(s) before it were loaded"
            raise type(error)(f"asset {history.asset!r}: {error}; {loaded}") from None
    return json_response(receipts, 202)


async def _load(fleet: Fleet, history: History, rejected: int = 0) -> HistoryReceipt:
    asset, readings, notes = history
    if np.isnan(readings.values).all():
        raise BadInput("; ".join(("the history holds no usable reading", *notes[:3])))
    loaded = await fleet.run(
        asset,
        lambda transaction: transaction.load_history(readings),
        creates=True,
        values=readings.values.size,
    )
    return HistoryReceipt(asset, len(readings), not loaded, readings.sensors, rejected, notes)
