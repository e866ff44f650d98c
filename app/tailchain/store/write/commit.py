"""Turns a transaction into one atomic call that writes as little as it can."""

import random
from contextlib import suppress

from tailchain.errors import Unreadable
from tailchain.monitor.episodes import Episode
from tailchain.monitor.transitions import with_retired
from tailchain.store import retired
from tailchain.store.redis import keys, scripts
from tailchain.store.redis.link import Argument, Link
from tailchain.store.schema import snapshots
from tailchain.store.schema.codec import encode, reading
from tailchain.store.schema.formats import STAMP
from tailchain.store.schema.marker import CommitMarker
from tailchain.store.schema.recent import HORIZON_ROWS, ScoredRows, decode_rows, encode_rows
from tailchain.store.schema.record import Checkpoint, Fitting, fit_guard, new_token
from tailchain.store.write.transaction import Transaction

_RECORD, _RECENT, _WINDOW = (
    keys.AssetKeys._fields.index(part) + 1 for part in ("record", "recent", "window")
)
_CHECKPOINT_COMMITS = 160
_CHECKPOINT_ROWS = 256
_SNAPSHOT_ROWS = HORIZON_ROWS // 2  # an open episode is sampled while its rows are recent


async def commit(
    link: Link, transaction: Transaction, ticket: bytes, sampled: list[Episode]
) -> bool:
    """Write the transaction and fold it into its cached asset, or return False for a conflict.

    A transaction with no change is checked too, as its answers may have come from a stale copy.
    """
    retiring = {}
    if transaction.state.archive.retired:
        retiring = retired.fields_for(transaction.state)
        transaction.state = with_retired(transaction.state, ())
    asset, state = transaction.asset, transaction.state
    guard = (asset.stored_marker, asset.fit_token, ticket)
    if not transaction.changed:
        return bool(await link.run(scripts.VERIFY, keys.of(asset.name), *guard))

    added = transaction.added
    version = asset.marker.version + 1
    fields = _changed_fields(transaction) | retiring
    checkpoint = bool(fields) or transaction.edited or _checkpoint_is_due(transaction)
    marker = CommitMarker(
        version,
        random.getrandbits(32),
        version % 2**32 if checkpoint else asset.marker.checkpoint_version,
        (asset.marker.appended + sum(len(each) or 1 for each in transaction.windows)) % 2**32,
        transaction.now if added else asset.marker.last_seen,
    )
    stored_marker = marker.pack(state.live)
    commands: list[Argument] = [2, "RPUSH", _RECENT, encode_rows(transaction.rows), stored_marker]
    if checkpoint:
        fields["checkpoint"] = encode(Checkpoint.of(version, state))
        keep = asset.horizon.commits_to_keep(added, len(state.current.sensors))
        commands += [2, "LTRIM", _RECENT, -2 * keep, -1]
    if transaction.assembly != asset.assembly:
        fields["assembly"] = transaction.assembly
    if sampled:
        fields |= await _snapshots(link, transaction, sampled)
    if state.archive is not asset.state.archive:
        for number in snapshots.kept(asset.state) - snapshots.kept(state):
            commands += [1, "HDEL", _RECORD, snapshots.field_of(number)]
    if fields:
        commands += [
            2 * len(fields),
            "HSET",
            _RECORD,
            *(x for pair in fields.items() for x in pair),
        ]
    for window in transaction.windows:
        commands += [1, "RPUSH", _WINDOW, encode(window)]
    if not await link.run(scripts.COMMIT, keys.of(asset.name), *guard, *commands):
        return False

    asset.stored_marker, asset.marker, asset.state, asset.recent = (
        stored_marker,
        marker,
        state,
        None,
    )
    asset.fit_token = fields.get("fit_token", asset.fit_token)
    asset.configuration, asset.assembly = transaction.configuration, transaction.assembly
    asset.receipts, asset.horizon.identities = transaction.receipts, transaction.known
    asset.horizon.sizes.append(added)
    if checkpoint:
        asset.checkpointed = version
        asset.horizon.keep(keep)
    return True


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
    return int(transaction.state.live["readings"][0]) % rows < transaction.added


def episodes_to_sample(transaction: Transaction) -> list[Episode]:
    """Those whose alarm comes on or goes off, or that close. Now and then, every open one."""
    before, after = transaction.asset.state, transaction.state
    refresh = bool(after.current.open_episodes) and _passes_multiple(transaction, _SNAPSHOT_ROWS)
    if not transaction.asset.horizon.sizes and not transaction.added:
        return []
    if not refresh and after.current is before.current:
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


async def _snapshots(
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
