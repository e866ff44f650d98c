"""Routes for looking back: episodes, their snapshots, and the latest readings."""

import asyncio
import heapq
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Response

from tailchain.api.results import Result, result_views
from tailchain.api.routes.depends import CSV_ROUTE, AssetName, FleetOf, csv_response, json_response
from tailchain.errors import NotFound, Unreadable
from tailchain.monitor.episode_view import EpisodeView, episode_columns
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.model import Model
from tailchain.monitor.results import Results
from tailchain.monitor.state import State
from tailchain.store.fleet import Fleet
from tailchain.store.overview import Damaged
from tailchain.store.redis import keys
from tailchain.store.retired import read_retired
from tailchain.store.schema import snapshots
from tailchain.store.schema.codec import reading
from tailchain.store.schema.recent import HORIZON_ROWS, ScoredRows, decode_rows
from tailchain.store.schema.record import AssetRecord

router = APIRouter(prefix="/v1", tags=["Episodes"])

_FIELDS = ("format", "current", "archive")
_MOST_ALIKE = 5
_ALIKE_ENOUGH = 0.5


@dataclass(frozen=True, slots=True)
class Series:
    """Readings, oldest first. `values` and `expected` hold one list for each sensor."""

    results: list[Result]
    values: dict[str, list[float | None]]
    expected: dict[str, list[float | None]]  # under the current model; empty without one
    alarm_distance: float | None


@dataclass(frozen=True, slots=True)
class EpisodeDetail:
    episode: EpisodeView
    snapshot: Series | None  # kept for the latest episodes and the latest confirmed faults
    alike: list[EpisodeView]  # earlier confirmed faults of this asset, most alike first


@router.get("/assets/{asset}/recent", response_model=Series)
async def recent_readings(
    asset: AssetName,
    fleet: FleetOf,
    limit: Annotated[int, Query(ge=1, le=20_000)] = HORIZON_ROWS,
) -> Response:
    """The latest readings with their results, as far back as the resend horizon."""
    model, state, recent = await fleet.recent(asset)
    rows = recent.take(np.argsort(recent.results["time"], kind="stable")[-limit:])
    return json_response(await asyncio.to_thread(_series, rows, state, model))


@router.get("/assets/{asset}/episodes", response_model=list[EpisodeView])
async def list_episodes(asset: AssetName, fleet: FleetOf) -> Response:
    """The asset's remembered episodes, newest first."""
    _, state = await fleet.records.one(asset, _FIELDS, _named_state)
    episodes = [*state.episodes(), *await read_retired(fleet.bulk, asset, state)]
    episodes.sort(key=lambda each: -each.id)
    return json_response([EpisodeView.of(asset, each) for each in episodes])


@router.get("/assets/{asset}/episodes/{episode}", response_model=EpisodeDetail)
async def get_episode(
    asset: AssetName, episode: int, fleet: FleetOf, snapshot: bool = True
) -> Response:
    model, state, found, rows = await episode_rows(fleet, asset, episode)
    series = None
    if snapshot and rows is not None:
        series = await asyncio.to_thread(_series, rows, state, model)
    view = EpisodeView.of(asset, found)
    return json_response(EpisodeDetail(view, series, faults_like(view, state)))


@router.get("/episodes", response_model=list[EpisodeView])
async def list_fleet_episodes(
    fleet: FleetOf,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 1000,
    only: Literal["all", "open", "critical", "unreviewed", "fault", "normal"] = "all",
    search: Annotated[str, Query(max_length=200, description="In any of an episode's text.")] = "",
    open_first: bool = False,
) -> Response:
    """The fleet's latest episodes, newest first."""
    return json_response(await _fleet_episodes(fleet, limit, only, search, open_first=open_first))


@router.get("/episodes.csv", **CSV_ROUTE)
async def export_fleet_episodes(fleet: FleetOf) -> Response:
    """Every remembered episode, newest first, as CSV that is safe in a spreadsheet."""
    episodes = await _fleet_episodes(fleet, sys.maxsize)
    await fleet.log("export", "Exported the episodes as CSV")
    return await csv_response("episodes.csv", lambda: episode_columns(episodes))


async def episode_rows(
    fleet: Fleet, asset: str, episode: int
) -> tuple[Model | None, State, Episode, ScoredRows | None]:
    """An episode and its snapshot, brought up to date from the recent list."""
    model, state, recent = await fleet.recent(asset)
    retired = await read_retired(fleet.bulk, asset, state, [episode])
    found = next((each for each in (*state.episodes(), *retired) if each.id == episode), None)
    if found is None:
        raise NotFound(f"this asset has no episode {episode}")
    stored = await fleet.bulk.call("HGET", keys.of(asset).record, snapshots.field_of(episode))
    with reading(f"a snapshot of {asset!r}"):
        rows = None if stored is None else snapshots.extended(decode_rows([stored]), recent, found)
    return model, state, found, rows


def _series(rows: ScoredRows, state: State, model: Model | None) -> Series:
    readings = rows.readings(state.current.sensors)
    expected = {}
    if model is not None and len(rows):
        columns = model.expected(readings.sensors, readings.values).T.tolist()
        expected = dict(zip(readings.sensors, columns, strict=True))
    return Series(
        result_views(Results(rows.results, rows.contributions, state.current.sensors)),
        dict(zip(readings.sensors, readings.values.T.tolist(), strict=True)),
        expected,
        model.summary.alarm_distance if model else None,
    )


def _named_state(asset: str, record: AssetRecord) -> tuple[str, State]:
    return asset, State(current=record.current(), archive=record.archive())


async def _fleet_episodes(
    fleet: Fleet, limit: int, only: str = "all", search: str = "", *, open_first: bool = False
) -> list[EpisodeView]:
    """An asset's retired episodes are read only if they could be among the first `limit`."""
    first: list[tuple[bool, int, str, int, Episode]] = []  # a heap, with the last of them on top
    words = search.casefold().split()

    def offer(asset: str, episodes: list[Episode]) -> None:
        for each in episodes:
            if _is_wanted(asset, each, only, words):
                entry = (open_first and each.end is None, each.start, asset, each.id, each)
                (heapq.heappush if len(first) < limit else heapq.heappushpop)(first, entry)

    async for found in fleet.records.every(_FIELDS, _named_state):
        if isinstance(found, Damaged):
            continue
        asset, state = found
        offer(asset, state.episodes())
        until = state.archive.retired_until
        in_reach = until is not None and (len(first) < limit or (False, until) >= first[0][:2])
        if in_reach and only != "open":
            with suppress(Unreadable):  # as for a damaged asset; its own list says so
                offer(asset, await read_retired(fleet.bulk, asset, state))
    return [EpisodeView.of(asset, each) for _, _, asset, _, each in sorted(first, reverse=True)]


def _is_wanted(asset: str, episode: Episode, only: str, words: list[str]) -> bool:
    kinds = "all", episode.severity, episode.verdict or "unreviewed", episode.end is None and "open"
    if only not in kinds or not words:
        return only in kinds
    text = " ".join((asset, *episode.sensors, episode.note, *episode.assignment.values()))
    return all(word in text.casefold() for word in words)


def faults_like(episode: EpisodeView, state: State) -> list[EpisodeView]:
    """Earlier ones, by how much of the blame falls on the same sensors, moving the same way."""
    faults = (each for each in state.episodes() if each.verdict == "fault")
    others = [EpisodeView.of(episode.asset, each) for each in faults if each.id < episode.id]

    def blame(each: EpisodeView) -> dict[tuple[str, bool], float]:
        return {(one.sensor, one.value > one.expected): one.share for one in each.contributors}

    def overlap(other: EpisodeView) -> float:
        return sum(min(share, own.get(move, 0)) for move, share in blame(other).items())

    own = blame(episode)
    close = [each for each in others if overlap(each) >= _ALIKE_ENOUGH * sum(own.values()) > 0]
    return sorted(close, key=overlap, reverse=True)[:_MOST_ALIKE]
