"""From format 1 to format 2, with one function for each stored part.

Each takes what `format_1` reads, and gives plain values with the field names of format 2. Until
format 2 is released its record types are the working ones; then they are frozen as format 1's are.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, Literal

import msgspec
import numpy as np

from tailchain.detection.arrays import Records
from tailchain.monitor.learning.window import NO_RECORD
from tailchain.monitor.results import CONTRIBUTION, RESULT
from tailchain.monitor.state import AVERAGE, CLOCK, LIVE, TRACKER
from tailchain.store.schema.codec import decode, encode
from tailchain.store.schema.marker import CommitMarker
from tailchain.store.schema.migrations import format_1
from tailchain.store.schema.recent import ScoredRows, encode_rows
from tailchain.store.schema.stored import EARLIER_FIT, Export, StoredAsset

Plain = dict[str, Any]

_OLD_WINDOW_SECONDS = 14 * 86400  # the default
_LONG_AGO = -(2**40)  # in watched readings, which are counted from the migration
_NO_AVERAGES = np.zeros((0, 0), AVERAGE)
_UNDOABLE = ("accept", "accept_mode", "exclude", "overhaul")
_UNCHANGED_FIELDS = ("receipts", "rejected_total", "rejections", "lost_model")


def live(old: Records) -> Records:
    gone = ("open", "patience", "surprises")
    new = _carried(old, format_1.LIVE, LIVE, without=gone)
    new["blamed"] = -1
    return new


def clock(old: Records) -> Records:
    return _carried(old, format_1.CLOCK, CLOCK)


def trackers(old: Records, old_clock: Records) -> Records:
    new = _carried(old, format_1.TREND, TRACKER)
    new["time"], new["rate"] = clock(old_clock)["newest"].item(), np.nan
    return new


def rows(old: format_1.Rows) -> ScoredRows:
    results = _carried(old.results, format_1.RESULT, RESULT)
    contributions = _carried(old.contributions, format_1.CONTRIBUTION, CONTRIBUTION)
    return ScoredRows(old.identities, results, old.values, contributions)


def episode(old: format_1.Episode) -> Plain:
    """An open one waits for an answer from now. Nothing is a recurrence of a closed one."""
    turn = 0 if old["end"] is None else _LONG_AGO
    past = old["past"] or old["backlog"]
    return {**old, "past": past, "quiet_since": old["end"], "last_turn": turn}


def rules(old: format_1.Rules) -> Plain:
    return {**old}


def current(old: format_1.Current) -> Plain:
    new: Plain = {**old, "rules": rules(old["rules"])}
    del new["quiet_until_revision"]  # The next model is fitted with all that was accepted.
    del new["frozen"]  # It is a setting now.
    still_open = filter(None, (new.pop("episode"), new.pop("backlog_episode")))
    new["open_episodes"] = [episode(each) for each in still_open]
    latest = ("last_episode", "last_past_episode")
    return new | {name: episode(new[name]) for name in latest if new[name]}


def archive(old: format_1.Ledger, in_force: format_1.Rules) -> Plain:
    log: list[Plain] = []
    standing: list[Plain] = []  # the entries that an undo would take back, the next one last
    for number, each in enumerate(old["log"], 1):
        log.append({**each, "id": number, "episodes": [*filter(None, [each["episode"]])]})
        del log[-1]["episode"]
        if each["action"] in _UNDOABLE:
            standing.append(log[-1])
        elif each["action"] == "undo" and standing:
            log[-1]["undoes"] = standing.pop()["id"]
    episodes = [episode(each) for each in old["episodes"]]
    steps: list[Plain] = []
    for step in reversed(old["undo"]):
        entry = standing.pop() if standing else {"id": 0, "summary": f"An earlier {step['action']}"}
        kind: Literal["excluded", "accepted"] = (
            "excluded" if step["action"] == "exclude" else "accepted"
        )
        unjudged = {"verdict": None, "learnable": False}
        added = {
            "rules": rules(step["rules"]),
            "episodes": [each | unjudged for each in episodes if each["id"] in step["episodes"]],
            "spans": in_force[kind][len(step["rules"][kind]) :],
            "entry": entry["id"], "summary": entry["summary"], "standing": [], "readings": 0,
        }  # fmt: skip
        steps.insert(0, {**step, **added})
        in_force = step["rules"]
    return {"episodes": episodes, "log": log, "undo": steps}


def window(old: format_1.Window) -> Plain:
    return {**old, "rates": np.full(old["values"].shape, np.nan, np.float32), "record": NO_RECORD}


def settings(old: Plain, old_current: format_1.Current) -> Plain:
    """All of an asset's settings, or only those that it was given."""
    return {**old, "frozen": True} if old_current["frozen"] else {**old}


def configuration(old: format_1.Configuration, old_current: format_1.Current) -> Plain:
    """Should the old default have come from a group or the file, the API sets it again at start."""
    own, effective = settings(old["own"], old_current), settings(old["effective"], old_current)
    if "window_seconds" not in own and effective.get("window_seconds") == _OLD_WINDOW_SECONDS:
        del effective["window_seconds"]
    return {**old, "own": own, "effective": effective}


def checkpoint(old: format_1.Checkpoint) -> Plain:
    return {"version": old["version"], **_tracking(old)}


def fitting(old: format_1.Fitting) -> Plain:
    return {**old}


def assembly(old: bytes) -> bytes:
    """Half-assembled readings, whose first byte is a version of their own."""
    return old


def marker(old: format_1.Marker) -> bytes:
    return CommitMarker(*old[:-1]).pack(live(old.live))


def asset(old: StoredAsset) -> StoredAsset:
    """It has no model: the end of the chain fits one."""
    fields = old.fields()
    if fields["format"] != format_1.STAMP:
        raise ValueError("it was written by a build with another layout of its records")
    new = {name: fields[name] for name in _UNCHANGED_FIELDS if name in fields}
    old_current = decode(fields["current"], format_1.Current)
    new |= {
        "settings": msgspec.json.encode(
            configuration(format_1.read_configuration(fields["settings"]), old_current)
        ),
        "current": encode(current(old_current)),
        "archive": encode(archive(decode(fields["ledger"], format_1.Ledger), old_current["rules"])),
        "checkpoint": encode(checkpoint(decode(fields["checkpoint"], format_1.Checkpoint))),
        "fitting": encode(fitting(decode(fields["fitting"], format_1.Fitting))),
        "assembly": assembly(fields.get("assembly", b"")),
    }
    # Damage to a summary or a snapshot never stopped an asset, and does not now.
    with suppress(KeyError, ValueError):
        new[EARLIER_FIT] = encode(decode(fields["summary"], format_1.Summary))
    for name in fields:
        if name.startswith("snapshot:"):
            with suppress(ValueError):
                new[name] = _entry(fields[name])
    # Only the last marker is ever unpacked.
    recent = [element for entry in old.recent[::2] for element in (_entry(entry), b"")]
    recent[-1] = marker(format_1.read_marker(old.recent[-1]))
    return StoredAsset.of(new, recent, [_chunk(each) for each in old.window])


def export(old: Export) -> Export:
    state = decode(old.state, format_1.State)
    new_state = {
        "live": live(state["live"]),
        **_tracking(state),
        "current": current(state["current"]),
        "archive": archive(state["ledger"], state["current"]["rules"]),
    }
    own = settings(decode(old.settings, Plain), state["current"])
    return Export(2, old.asset, encode(own), encode(new_state), _chunk(old.window))


def _tracking(old: format_1.Checkpoint | format_1.State) -> Plain:
    return {
        "clock": clock(old["clock"]),
        "trackers": trackers(old["trends"], old["clock"]),
        "averages": _NO_AVERAGES,
    }


def _entry(stored: bytes) -> bytes:
    return encode_rows([rows(part) for part in format_1.read_rows(stored)])


def _chunk(stored: bytes) -> bytes:
    return encode(window(decode(stored, format_1.Window)))


def _carried(
    old: Records, was: np.dtype[Any], becomes: np.dtype[Any], without: Collection[str] = ()
) -> Records:
    """Copy each field by name. New ones are zero, and one that is gone must be in `without`."""
    if old.dtype != was:
        raise ValueError("its records have the wrong type")
    new = np.zeros(old.shape, becomes)
    for name in was.names or ():
        if name not in without:
            new[name] = old[name]
    return new
