"""Turns transactions into one call that writes as little as it can, and each asset atomically."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import suppress

from tailchain.errors import Unreadable
from tailchain.monitor.episodes import Episode
from tailchain.monitor.transitions import with_retired
from tailchain.store import retired
from tailchain.store.redis import keys, scripts
from tailchain.store.redis.link import Argument, Link
from tailchain.store.schema import snapshots
from tailchain.store.schema.codec import encode, encode_changed, reading
from tailchain.store.schema.formats import STAMP
from tailchain.store.schema.marker import CommitMarker
from tailchain.store.schema.recent import HORIZON_ROWS, ScoredRows, decode_rows, encode_rows
from tailchain.store.schema.record import Checkpoint, Fitting, fit_guard, new_token
from tailchain.store.write.transaction import Transaction

_RECORD, _RECENT, _WINDOW = (
    b"%d" % (keys.AssetKeys._fields.index(part) + 1) for part in ("record", "recent", "window")
)
_CHECKPOINT_COMMITS = 160
_CHECKPOINT_ROWS = 256
_SNAPSHOT_ROWS = HORIZON_ROWS // 2  # an open episode is sampled while its rows are recent


class Commit:
    """One with no change is checked too, as its answers may have come from a stale copy."""

    __slots__ = ("_fields", "_keep", "_marker", "_stored", "arguments", "checkpoint", "transaction")

    def __init__(self, transaction: Transaction, samples: dict[str, bytes] | None = None) -> None:
        asset, self.transaction = transaction.asset, transaction
        self._stored, self.checkpoint = b"", False
        entry, commands = self._changes(samples) if transaction.changed else (b"", [])
        streak = transaction.pending.streak
        self.arguments = (
            asset.stored_marker, asset.fit_token, entry, self._stored,
            b"" if streak == asset.pending.streak else streak, b"%d" % len(commands), *commands,
        )  # fmt: skip

    @property
    def writes(self) -> bool:
        return bool(self._stored)

    def _changes(self, samples: dict[str, bytes] | None) -> tuple[bytes, list[Argument]]:
        """The entry for the recent list, and the other commands."""
        transaction = self.transaction
        retiring = {}
        if transaction.state.archive.retired:
            retiring = retired.fields_for(transaction.state)
            transaction.state = with_retired(transaction.state, ())
        asset, state, added = transaction.asset, transaction.state, transaction.added
        version, _, checkpointed, appended, last_seen = asset.marker
        version += 1
        fields = self._fields = _changed_fields(transaction) | retiring
        commands: list[Argument] = []
        if fields or transaction.edited or _checkpoint_is_due(transaction):
            self.checkpoint, checkpointed = True, version % 2**32
            fields["checkpoint"] = encode(Checkpoint.of(version, state))
            self._keep = asset.horizon.commits_to_keep(added, len(state.current.sensors))
            commands += (2, b"LTRIM", _RECENT, -2 * self._keep, -1)
        if transaction.pending.timeline != asset.pending.timeline:
            fields["assembly"] = transaction.pending.timeline
        if asset.pending.streak and not transaction.pending.streak:
            fields["streak"] = b""
        if samples:
            fields |= samples
        if state.archive is not asset.state.archive:
            for number in snapshots.kept(asset.state) - snapshots.kept(state):
                commands += (1, b"HDEL", _RECORD, snapshots.field_of(number))
        if fields:
            commands += (2 * len(fields), b"HSET", _RECORD)
            for pair in fields.items():
                commands += pair
        for window in transaction.windows:
            commands += (1, b"RPUSH", _WINDOW, encode_changed(window))
            appended = (appended + (len(window.seqs) or 1)) % 2**32
        seen = transaction.now if added else last_seen
        self._marker = CommitMarker(version, random.getrandbits(32), checkpointed, appended, seen)
        self._stored = self._marker.pack(state.live)
        return encode_rows(transaction.rows), commands

    def fold_in(self) -> None:
        """Bring the cached asset up to date with what Redis now holds."""
        transaction, asset = self.transaction, self.transaction.asset
        asset.stored_marker, asset.marker = self._stored, self._marker
        asset.state, asset.recent = transaction.state, None
        asset.configuration, asset.pending = transaction.configuration, transaction.pending
        asset.receipts, asset.until_due = transaction.receipts, asset.until_due - transaction.added
        for rows in transaction.rows:
            asset.horizon.append(rows.identities)
        asset.horizon.sizes.append(transaction.added)
        if self.checkpoint:
            asset.fit_token = self._fields.get("fit_token", asset.fit_token)
            asset.checkpointed, asset.until_due = self._marker.version, 0
            asset.horizon.keep(self._keep)


async def send(
    link: Link, commits: Sequence[Commit], ticket: bytes = b""
) -> Sequence[bool | Exception]:
    """For each: whether it was stored or met a conflict, or else why that is not known."""
    if not commits:
        return []
    writes = commits[0].writes
    # A Cluster keeps a script to one asset, and a full Redis still takes one that writes nothing.
    if len(commits) > 1 and (link.clustered or any(each.writes != writes for each in commits)):
        return [alone[0] for alone in await asyncio.gather(*(send(link, [e]) for e in commits))]
    names: list[bytes] = []
    arguments: list[Argument] = [ticket]
    for commit in commits:
        names += commit.transaction.asset.commit_keys
        arguments += commit.arguments
    try:
        outcomes = await link.run(scripts.COMMIT if writes else scripts.VERIFY, names, *arguments)
    except Exception as error:
        return [error] * len(commits)
    for commit, stored in zip(commits, outcomes, strict=True):
        if stored and writes:
            commit.fold_in()
    return list(map(bool, outcomes))


def _changed_fields(transaction: Transaction) -> dict[str, bytes]:
    asset, state = transaction.asset, transaction.state
    new = not asset.stored_marker
    fields = {}
    if new:
        fields = {"format": STAMP, "fit_token": new_token(), "fitting": encode(Fitting())}
    if new or transaction.configuration is not asset.configuration:
        fields["settings"] = transaction.configuration.model_dump_json().encode()
    if new or state.current is not asset.state.current:
        fields["current"] = encode(state.current)
    if fields:
        fields["fit_guard"] = fit_guard(state.current, transaction.configuration.effective).encode()
    if new or state.archive is not asset.state.archive:
        fields["archive"] = encode(state.archive)
    if new or transaction.receipts is not asset.receipts:
        fields["receipts"] = encode(transaction.receipts)
    return fields


def _checkpoint_is_due(transaction: Transaction) -> bool:
    asset = transaction.asset
    if transaction.state.averages is not asset.state.averages:
        return True
    if asset.marker.version + 1 - asset.checkpointed >= _CHECKPOINT_COMMITS:
        return True
    return _passes_multiple(transaction, _CHECKPOINT_ROWS)


def _passes_multiple(transaction: Transaction, rows: int) -> bool:
    return int(transaction.state.live["readings"].item()) % rows < transaction.added


def episodes_to_sample(transaction: Transaction) -> list[Episode]:
    """Those whose alarm comes on or goes off, or that close. Now and then, every open one."""
    before, after = transaction.asset.state, transaction.state
    refresh = bool(after.current.open_episodes) and _passes_multiple(transaction, _SNAPSHOT_ROWS)
    if not refresh and after.current is before.current:
        return []
    if not transaction.asset.horizon.sizes and not transaction.added:
        return []
    ends = {episode.id: (episode.quiet_since, episode.end) for episode in before.episodes()}
    kept = snapshots.kept(after)
    return [
        episode
        for episode in after.episodes()
        if episode.id in kept
        and (
            ends.get(episode.id) != (episode.quiet_since, episode.end)
            or (refresh and episode.end is None)
        )
    ]


async def take_snapshots(
    link: Link, transaction: Transaction, episodes: list[Episode]
) -> dict[str, bytes]:
    recent = transaction.recent()
    names = [snapshots.field_of(episode.id) for episode in episodes]
    stored = await link.call("HMGET", keys.of(transaction.asset.name).record, *names)
    return {
        name: encode_rows([snapshots.extended(_earlier(snapshot), recent, episode)])
        for name, snapshot, episode in zip(names, stored, episodes, strict=True)
    }


def _earlier(snapshot: bytes | None) -> ScoredRows:
    """A damaged snapshot starts afresh, rather than keep its episode from closing."""
    with suppress(Unreadable), reading("a snapshot"):
        return decode_rows([snapshot] if snapshot else [])
    return decode_rows([])
