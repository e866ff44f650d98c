"""Every Redis key. An asset's keys share a hash tag, so one script may touch them all."""

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

# The set and the two queues are hints: an asset's own keys hold the truth.
ASSETS = "tc:assets"  # set of names
DUE = "tc:due"  # sorted set: name -> when a worker may take it
DEADLINES = "tc:deadlines"  # sorted set: name -> when its pending pieces expire
GROUPS = "tc:groups"  # hash: name -> settings as JSON
WORKERS = "tc:workers"  # sorted set: host:pid -> latest heartbeat
REQUESTS = "tc:requests"  # hash of HTTP counters
SERVICE = "tc:service"  # hash: the format version, and rejections that name no known asset


class AssetKeys(NamedTuple):
    head: str  # hash of everything that changes now and then, the model included
    journal: str  # list: for each recent commit, its rows and then its tip
    turns: str  # list of writers that met a conflict, first come first
    window: str  # list of chunks
    lease: str  # held by the worker that is fitting


@lru_cache(maxsize=2**14)
def of(asset: str) -> AssetKeys:
    prefix = f"tc:{{{quote(asset, safe='')}}}"
    return AssetKeys(*(f"{prefix}:{part[0]}" for part in AssetKeys._fields))
