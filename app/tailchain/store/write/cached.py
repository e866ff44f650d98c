"""A process's copy of one asset, and how it is brought up to date."""

from dataclasses import dataclass, field, replace

from tailchain.errors import NotFound
from tailchain.ingest.assembly.timeline import Pending
from tailchain.monitor.learning.model import Model
from tailchain.monitor.state import State
from tailchain.monitor.stream.step import Stepper
from tailchain.store import damage
from tailchain.store.redis import keys, scripts
from tailchain.store.redis.link import Link
from tailchain.store.schema.codec import decode, reading
from tailchain.store.schema.marker import CommitMarker
from tailchain.store.schema.recent import ResendHorizon, ScoredRows, caught_up, decode_rows
from tailchain.store.schema.record import STATE_FIELDS, AssetRecord, Configuration, LostModel

_FIELDS = (*STATE_FIELDS, "assembly", "streak", "receipts", damage.STATE, damage.MODEL)
_BYTES_OF_STATE = 2**15


@dataclass(slots=True)
class CachedAsset:
    name: str
    stored_marker: bytes = b""  # empty while the asset does not exist
    fit_token: bytes = b""  # changes when the asset is created and when the worker publishes
    marker: CommitMarker = field(default_factory=CommitMarker)
    state: State = field(default_factory=State)
    configuration: Configuration = field(default_factory=Configuration)
    model: Model | None = None
    lost_model: str = ""  # why there is none, if it is damaged
    pending: Pending = field(default_factory=Pending)
    receipts: tuple[int, ...] = ()  # identities of the latest history loads and keyed actions
    horizon: ResendHorizon = field(default_factory=ResendHorizon)
    recent: ScoredRows | None = None  # read only when a job needs it
    checkpointed: int = 0  # the version of the last checkpoint
    consumed: int = 0
    queued_at: int = 0  # when this process last asked for a refit
    until_due: int = 0  # no fewer readings than this can make one due
    model_bytes: int = 0
    stepper: Stepper = field(default_factory=Stepper)
    commit_keys: tuple[bytes, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.commit_keys = keys.to_commit(self.name)

    @property
    def size(self) -> int:
        """Roughly, in bytes. A model's search indexes take as much again as the model."""
        recent_bytes = 0 if self.recent is None else self.recent.nbytes
        model_bytes = 0 if self.model is None else 2 * self.model_bytes * self.model.held_detectors
        arrays = self.horizon.identities, self.state.trackers, self.state.averages
        small_parts = sum(each.nbytes for each in arrays) + sum(map(len, self.pending))
        return _BYTES_OF_STATE + model_bytes + recent_bytes + small_parts


async def load_recent(link: Link, asset: CachedAsset) -> bool:
    """Returns False if the copy is out of date."""
    elements = await link.call("LRANGE", keys.of(asset.name).recent, 0, -1)
    if (elements[-1] if elements else b"") != asset.stored_marker:
        return False
    with reading(f"the recent list of {asset.name!r}"):
        asset.recent = decode_rows(elements[::2])
    return True


async def refreshed(link: Link, old: CachedAsset, ticket: bytes) -> CachedAsset | None:
    """Read only what `old` lacks, and use it up. None means that the ticket must wait its turn."""
    reply = await link.run(
        scripts.LOAD, keys.of(old.name), old.stored_marker, old.fit_token, ticket, *_FIELDS
    )
    if not reply:
        return None
    length, continues, elements, values, model = reply
    stored_marker = elements[-1] if elements else old.stored_marker if continues else None
    try:
        record = AssetRecord(old.name, stored_marker, _FIELDS, values)
    except NotFound:
        return CachedAsset(old.name)
    asset = replace(old, stored_marker=stored_marker or b"", marker=record.marker)
    asset.recent, asset.until_due = None, 0
    with record.reading():
        if not continues:
            asset.horizon = ResendHorizon()
        asset.horizon.extend(elements[::2])
        asset.horizon.keep(length // 2)
        asset.pending = Pending(record.fields["assembly"] or b"", record.fields["streak"] or b"")
        edited = not continues or record.marker.checkpoint_version != old.marker.checkpoint_version
        _restore_state(asset, record, elements[::2], old.marker.version if continues else 0, edited)
        if record.fields["fit_token"] != old.fit_token:
            _restore_model(asset, record, model)
    if record.fields[damage.STATE] and not continues:
        await damage.note(link, asset.name, damage.STATE, "")
    if asset.lost_model and not record.fields[damage.MODEL]:
        await damage.note(link, asset.name, damage.MODEL, asset.lost_model, asset.fit_token)
    return asset


def _restore_state(
    asset: CachedAsset, record: AssetRecord, entries: list[bytes], held_version: int, edited: bool
) -> None:
    if edited:
        asset.state, asset.configuration = record.state(), record.configuration()
        asset.receipts = decode(record.fields["receipts"], tuple[int, ...])
        held_version = asset.checkpointed = record.checkpoint().version
    state, behind = replace(asset.state, live=record.live), record.marker.version - held_version
    asset.state = caught_up(state, entries, behind, asset.configuration.effective)


def _restore_model(asset: CachedAsset, record: AssetRecord, stored: bytes | None) -> None:
    asset.fit_token, asset.consumed = bytes(record.fields["fit_token"]), record.fitting().consumed
    asset.model, asset.lost_model, asset.queued_at = None, "", 0
    asset.model_bytes, asset.stepper = len(stored or b""), Stepper()
    try:
        asset.model = record.model(stored)
    except LostModel as error:
        asset.lost_model = str(error)
    if asset.model is not None:
        asset.model.prepare()
