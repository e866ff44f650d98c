"""An asset as one file. It holds the window and no model: the importing service fits its own."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from tailchain.limits import check_name
from tailchain.monitor.actions import OutsideChange
from tailchain.monitor.learning.limits import telling
from tailchain.monitor.learning.window import Window
from tailchain.monitor.state import LIVE, Current, State
from tailchain.monitor.transitions import with_retired
from tailchain.monitor.trends.tables import NO_DAYS
from tailchain.settings import layers
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys, scripts
from tailchain.store.retired import read_retired
from tailchain.store.schema.codec import decode, encode, reading
from tailchain.store.schema.formats import FORMAT, check_format
from tailchain.store.schema.migrations.chain import migrated_export
from tailchain.store.schema.record import STATE_FIELDS, AssetRecord
from tailchain.store.schema.stored import Export
from tailchain.store.schema.vetting import vetted
from tailchain.store.write.transaction import Transaction

_MOST_STATE_BYTES = 16 * 2**20
_LEARNT = ["seq", "period", "running_seconds"]  # the part of `live` that describes the window


@dataclass(frozen=True, slots=True)
class ParsedExport:
    asset: str
    own_settings: layers.Layer
    state: State
    window: Window


async def export_asset(fleet: Fleet, asset: str) -> bytes:
    await fleet.migrator.migrate(asset)
    marker, values, chunks = await fleet.bulk.run(scripts.READ_WHOLE, keys.of(asset), *STATE_FIELDS)
    record = AssetRecord(asset, marker, STATE_FIELDS, values)
    with record.reading():
        window = Window.concatenate([decode(chunk, Window) for chunk in chunks])
        own, state = encode(record.configuration().own), record.state()
    state = with_retired(state, await read_retired(fleet.bulk, asset, state))
    return msgspec.msgpack.encode(Export(FORMAT, asset, own, encode(state), encode(window)))


def parse_export(content: bytes) -> ParsedExport:
    with reading("the export"):
        envelope = msgspec.msgpack.decode(content, type=Export)
        check_format(envelope.tailchain_format, "the export")
        if len(envelope.state) + len(envelope.settings) > _MOST_STATE_BYTES:
            raise ValueError("its state is too large")
        envelope = migrated_export(envelope)
        window = decode(envelope.window, Window)
        state = vetted(decode(envelope.state, State), window)
        own = layers.patched({}, decode(envelope.settings, layers.Layer), layers.AssetLayer)
    return ParsedExport(check_name("asset", envelope.asset), own, state, window)


async def import_asset(
    fleet: Fleet, asset: str, exported: ParsedExport, *, sibling: bool, note: str
) -> None:
    """A sibling takes what was learnt, and none of the other machine's counts, episodes or log."""
    state, window, summary = exported.state, exported.window, f"Imported from {exported.asset}"
    if sibling:
        hours = replace(window.hours, settled=np.ones(len(window.hours), np.bool_))
        window = replace(window, record=telling(window.record, state), hours=hours, days=NO_DAYS)
        live = np.zeros(1, LIVE)
        live[_LEARNT] = state.live[_LEARNT]
        current = Current(state.current.sensors, rules=state.current.rules)
        state = State(live, state.clock, state.trackers, state.averages, current)
        summary = f"Started from its sibling {exported.asset}"
    configuration = fleet.groups.configuration(
        asset, exported.own_settings, await fleet.groups.all()
    )

    def adopt(transaction: Transaction) -> None:
        transaction.adopt(state, window, configuration)
        transaction.act(OutsideChange(action="import", summary=summary, note=note))

    await fleet.run(asset, adopt, creates=True)
