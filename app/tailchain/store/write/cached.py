"""A process's copy of one asset, and how it is brought up to date."""

from dataclasses import dataclass, field, replace

from tailchain.errors import NotFound
from tailchain.monitor.learning.model import Model
from tailchain.monitor.state import State
from tailchain.monitor.stream.step import catch_up
from tailchain.store import damage
from tailchain.store.redis import keys, scripts
from tailchain.store.redis.link import Link
from tailchain.store.schema.codec import Tip, decode
from tailchain.store.schema.recent import Horizon, ScoredRows, decode_rows
from tailchain.store.schema.record import STATE_FIELDS, AssetRecord, Configuration, LostModel

_FIELDS = (*STATE_FIELDS, "assembly", "receipts", damage.STATE, damage.MODEL)
_BYTES_OF_STATE = 2**15


@dataclass(slots=True)
class CachedAsset:
    name: str
    stored_tip: bytes = b""  # empty while the asset does not exist
    fit_token: bytes = b""  # changes when the asset is created and when the worker publishes
    tip: Tip = field(default_factory=Tip)
    state: State = field(default_factory=State)
    configuration: Configuration = field(default_factory=Configuration)
    model: Model | None = None
    lost_model: str = ""  # why there is none, if it is damaged
    assembly: bytes = b""
    receipts: tuple[int, ...] = ()  # identities of the latest history loads and keyed actions
    horizon: Horizon = field(default_factory=Horizon)
    journal: ScoredRows | None = None  # read only when a job needs it
    checkpointed: int = 0  # the version of the last checkpoint
    consumed: int = 0
    queued_at: int = 0  # when this process last asked for a refit
    model_bytes: int = 0

    @property
    def size(self) -> int:
        """Roughly, in bytes. A model's search indexes take as much again as the model."""
        journal_bytes = 0 if self.journal is None else self.journal.nbytes
        model_bytes = 0 if self.model is None else 2 * self.model_bytes * self.model.held_detectors
        small_parts = self.horizon.identities.nbytes + self.state.trends.nbytes + len(self.assembly)
        return _BYTES_OF_STATE + model_bytes + journal_bytes + small_parts


async def refreshed(link: Link, old: CachedAsset, ticket: bytes) -> CachedAsset | None:
    """Read only what `old` lacks, and use it up. None means that the ticket must wait its turn."""
    reply = await link.run(
        scripts.LOAD, keys.of(old.name), old.stored_tip, old.fit_token, ticket, *_FIELDS
    )
    if not reply:
        return None
    length, continues, elements, values, model = reply
    stored_tip = elements[-1] if elements else old.stored_tip if continues else None
    try:
        head = AssetRecord(old.name, stored_tip, _FIELDS, values)
    except NotFound:
        return CachedAsset(old.name)
    asset = replace(old, stored_tip=stored_tip or b"", tip=head.tip, journal=None)
    with head.reading():
        if not continues:
            asset.horizon = Horizon()
        asset.horizon.extend(elements[::2])
        asset.horizon.keep(length // 2)
        asset.assembly = head.fields["assembly"] or b""
        edited = not continues or head.tip.edition != old.tip.edition
        _restore_state(asset, head, elements[::2], old.tip.version if continues else 0, edited)
        if head.fields["fit_token"] != old.fit_token:
            _restore_model(asset, head, model)
    if head.fields[damage.STATE] and not continues:
        await damage.note(link, asset.name, damage.STATE, "")
    if asset.lost_model and not head.fields[damage.MODEL]:
        await damage.note(link, asset.name, damage.MODEL, asset.lost_model, asset.fit_token)
    return asset


def _restore_state(
    asset: CachedAsset, head: AssetRecord, entries: list[bytes], held_version: int, edited: bool
) -> None:
    if edited:
        asset.state, asset.configuration = head.state(), head.configuration()
        asset.receipts = decode(head.fields["receipts"], tuple[int, ...])
        held_version = asset.checkpointed = head.checkpoint().version
    asset.state = replace(asset.state, live=head.live)
    behind = head.tip.version - held_version
    if not 0 <= behind <= len(entries):
        raise ValueError("its journal does not reach back to its checkpoint")
    if behind and len(rows := decode_rows(entries[-behind:])):
        readings = rows.readings(asset.state.current.sensors)
        asset.state = catch_up(asset.state, readings, asset.configuration.effective)


def _restore_model(asset: CachedAsset, head: AssetRecord, stored: bytes | None) -> None:
    asset.fit_token, asset.consumed = bytes(head.fields["fit_token"]), head.fitting().consumed
    asset.model, asset.lost_model, asset.queued_at = None, "", 0
    asset.model_bytes = len(stored or b"")
    try:
        asset.model = head.model(stored)
    except LostModel as error:
        asset.lost_model = str(error)
    if asset.model is not None:
        asset.model.prepare()
