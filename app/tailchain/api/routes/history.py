"""Routes that take healthy history: for one asset, or for all those in a file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response

from tailchain.api.routes.depends import AssetName, Body, FleetOf, Note, json_response
from tailchain.api.routes.readings import JSON_READINGS, decode_json, request_body
from tailchain.api.uploads import History, advise_on, read_upload
from tailchain.errors import BadInput
from tailchain.limits import MAX_HISTORY_ROWS, MOST_ASSETS_ADVISED
from tailchain.monitor.identity import identify_text
from tailchain.monitor.readings import Readings
from tailchain.monitor.wording import listed
from tailchain.store.fleet import Fleet
from tailchain.store.write.transaction import Transaction

router = APIRouter(prefix="/v1", tags=["Readings"])

_ERRORS_SHOWN = 20
_NOT_FILE_OPTIONS = ("note", "upload", "more", "advise")
_NO_ADVICE = "Advice on so many assets is slow. For it, add advise=true or run `tailchain advise`."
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
    duplicate: bool  # these very values were loaded before, and were not loaded again
    sensors: tuple[str, ...]
    rejected: int
    notes: tuple[str, ...]
    advice: tuple[str, ...] = ()  # the lines that `tailchain advise` prints


async def _options(
    request: Request,
    ignore: Annotated[list[str] | None, Query(description="A file's columns to leave out.")] = None,
    keep: Annotated[list[str] | None, Query(description="Columns to use after all.")] = None,
    exclude: Annotated[
        list[str] | None, Query(description="A span to keep out: START,END or START,END,ASSET.")
    ] = None,
) -> dict[str, Any]:
    repeated = {"ignore": ignore, "keep": keep, "exclude": exclude}
    single = {k: v for k, v in request.query_params.items() if k not in _NOT_FILE_OPTIONS}
    return single | {name: given for name, given in repeated.items() if given}


@dataclass(frozen=True, slots=True)
class _Load:
    request: Request
    note: str
    upload: str | None
    more: bool
    advise: bool | None


async def _load_details(
    request: Request,
    note: Note = "",
    upload: Annotated[
        str | None, Query(description="Any text. Requests that share it are parts of one load.")
    ] = None,
    more: Annotated[bool, Query(description="More parts follow, so the fit waits.")] = False,
    advise: Annotated[bool | None, Query(description="Whether the reply gives advice.")] = None,
) -> _Load:
    if more and upload is None:
        raise BadInput("more needs upload, which ties the parts together")
    return _Load(request, note, upload, more, advise)


Options = Annotated[dict[str, Any], Depends(_options)]
Load = Annotated[_Load, Depends(_load_details)]


@router.post(
    "/assets/{asset}/history",
    status_code=202,
    response_model=HistoryReceipt,
    openapi_extra=request_body(JSON_READINGS | _FILES),
)
async def post_history(
    asset: AssetName, load: Load, body: Body, options: Options, fleet: FleetOf
) -> Response:
    """Load readings known to be healthy, as JSON or as a file. The fit follows.

    For a file, each of the command line's file options is a query parameter, such as `until`.
    """
    kind = load.request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "text/csv" or (kind != "application/json" and body.lstrip()[:1] not in b"[{"):
        [history] = await read_upload(body, options, asset)
        return json_response(await _load(fleet, history, load), 202)
    if cutting := options.keys() & {"from", "until", "train_until", "exclude"}:
        raise BadInput(f"{min(cutting)} applies to a file; in JSON, send only the rows to learn")
    batch = await decode_json(body, MAX_HISTORY_ROWS)
    readings, errors = batch.readings[np.argsort(batch.readings.times, kind="stable")], batch.errors
    notes = tuple(f"row {row}: {errors[row]}" for row in list(errors)[:_ERRORS_SHOWN])
    history = History(asset, readings, notes)
    return json_response(await _load(fleet, history, load, len(errors)), 202)


@router.post(
    "/history",
    status_code=202,
    response_model=list[HistoryReceipt],
    openapi_extra=request_body(_FILES),
)
async def post_histories(load: Load, body: Body, options: Options, fleet: FleetOf) -> Response:
    """Load the history of every asset in a file, told apart by `tag_pattern` or `asset_column`."""
    receipts: list[HistoryReceipt] = []
    histories = await read_upload(body, options, None)
    if load.advise is None and len(histories) > MOST_ASSETS_ADVISED:
        load = replace(load, advise=False)
        histories[0] = histories[0]._replace(notes=(*histories[0].notes, _NO_ADVICE))
    for history in histories:
        try:
            receipts.append(await _load(fleet, history, load))
        except BadInput as error:
            loaded = f"the {len(receipts):,} asset(s) before it were loaded"
            raise type(error)(f"asset {history.asset!r}: {error}; {loaded}") from None
    return json_response(receipts, 202)


async def _load(fleet: Fleet, history: History, load: _Load, rejected: int = 0) -> HistoryReceipt:
    asset, readings, notes = history
    if np.isnan(readings.values).all():
        raise BadInput("; ".join(("the history holds no usable reading", *notes[:3])))
    if await load.request.is_disconnected():  # Reading a file takes long enough to think again.
        raise BadInput("the upload was cancelled")
    upload = None if load.upload is None else identify_text(load.upload)

    def work(transaction: Transaction) -> HistoryReceipt:
        taken = transaction.load_history(readings, upload, load.note, more=load.more)
        remarks = (*notes, *_remarks(transaction, readings, taken))
        rows = len(readings) if taken is None else taken
        return HistoryReceipt(asset, rows, taken is None, readings.sensors, rejected, remarks)

    receipt = await fleet.run(asset, work, creates=True, values=readings.values.size)
    if load.advise or (load.advise is None and upload is None):  # A part says little of the whole.
        settings = (await fleet.overview(asset)).configuration.effective
        return replace(receipt, advice=await advise_on(history, settings))
    return receipt


def _remarks(transaction: Transaction, readings: Readings, taken: int | None) -> Iterator[str]:
    settings, sensors = transaction.configuration.effective, transaction.state.current.sensors
    if taken is None:
        yield "These values are loaded already. To give them other times, undo that load first."
    elif taken < len(readings):
        yield f"Left out {len(readings) - taken:,} readings that are empty or of a stopped machine."
    if others := [name for name in sensors if name not in (*readings.sensors, *settings.ignore)]:
        yield (
            f"The asset still watches {listed(others, 5)}, which this history lacks. "
            "To leave a sensor out for good, name it in the `ignore` setting."
        )
    if unknown := settings.unknown_sensors(sensors):
        yield f"The settings name {listed(unknown, 5)}, but no reading has had such a sensor."
