"""Every Redis key. An asset's keys share a hash tag, so one script may touch them all."""

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

# The set and the three queues are hints: an asset's own keys hold the truth.
ASSETS = "tc:assets"  # set of names
DUE = "tc:due"  # sorted set: name -> when a worker may take it
DEADLINES = "tc:deadlines"  # sorted set: name -> when its pending pieces expire
PARKED = "tc:parked"  # sorted set: name -> when to offer it its parked pieces again
GROUPS = "tc:groups"  # hash: name -> settings as JSON
WORKERS = "tc:workers"  # sorted set: host:pid -> latest heartbeat
LOG = "tc:log:"  # then an action. Sorted set: entry as JSON -> its time
REQUESTS = "tc:requests"  # hash of HTTP counters
SERVICE = "tc:service"  # hash: the format version, and rejections that name no known asset


class AssetKeys(NamedTuple):
    record: str  # hash of everything that changes now and then, the model included
    recent: str  # list: for each recent commit, its readings and then its marker
    turns: str  # list of writers that met a conflict, first come first
    window: str  # list of chunks
    lease: str  # held by the worker that is fitting
    parked: str  # list of what was sent while the asset could not be read


# Part of every stored format. One letter each, since a commit logs its keys.
_SUFFIXES = AssetKeys(record="h", recent="j", turns="t", window="w", lease="l", parked="p")


@lru_cache(maxsize=2**14)
def of(asset: str) -> AssetKeys:
    prefix = f"tc:{{{quote(asset, safe='')}}}"
    return AssetKeys(*(f"{prefix}:{suffix}" for suffix in _SUFFIXES))


COMMIT_KEYS = 4  # the first so many of an asset's


def to_commit(asset: str) -> tuple[bytes, ...]:
    """Those that a commit touches, ready to send."""
    return tuple(key.encode() for key in of(asset)[:COMMIT_KEYS])


def of_mqtt_session(broker: str, client_id: str) -> tuple[str, str]:
    """A string with the subscriber's latest report, and a list of its latest messages' receipts."""
    prefix = f"tc:mqtt:{quote(broker, safe='')}:{quote(client_id, safe='')}"
    return f"{prefix}:report", f"{prefix}:receipts"
