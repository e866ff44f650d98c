"""Takes an asset or an export from any earlier format to this one. Nothing here touches Redis."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import structlog

from tailchain.monitor.learning.fit import fit
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.window import NO_RECORD, Record, Window
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.store import damage
from tailchain.store.schema.codec import decode, encode, reading
from tailchain.store.schema.formats import FORMAT, STAMP, format_of
from tailchain.store.schema.migrations import to_format_2
from tailchain.store.schema.recent import caught_up
from tailchain.store.schema.record import AssetRecord, Checkpoint, fit_guard, new_token
from tailchain.store.schema.stored import EARLIER_FIT, EarlierFit, Export, StoredAsset

log = structlog.get_logger()


class _Step(NamedTuple):
    asset: Callable[[StoredAsset], StoredAsset]
    export: Callable[[Export], Export]


_STEP_FROM = {1: _Step(to_format_2.asset, to_format_2.export)}


def migrated_export(export: Export) -> Export:
    for number in range(export.tailchain_format, FORMAT):
        export = _STEP_FROM[number].export(export)
    return export


def migrated_asset(name: str, stored: StoredAsset) -> StoredAsset:
    """This fits a model, so it is slow."""
    with reading(f"the stored state of {name!r}"):
        for number in range(format_of(stored.fields()["format"]), FORMAT):
            stored = _STEP_FROM[number].asset(stored)
        fields = stored.fields() | {"format": STAMP, "fit_token": new_token()}
        record = AssetRecord(name, stored.recent[-1], list(fields), list(fields.values()))
        settings, version = record.configuration().effective, record.marker.version
        behind = version - record.checkpoint().version
        state = caught_up(record.state(), stored.recent[::2], behind, settings)
        chunks = list(stored.window)
        window = Window.concatenate([decode(chunk, Window) for chunk in chunks])
        model_version = record.fitting().total
    fields["checkpoint"] = encode(Checkpoint.of(version, state))
    fields["fit_guard"] = fit_guard(state.current, settings).encode()
    earlier = fields.pop(EARLIER_FIT, b"")
    if model_version and not fields.get(damage.MODEL):
        try:
            fitted = decode(earlier, EarlierFit)
            model, history_record = _refitted(window, state, settings, fitted, model_version)
            chunks[0] = encode(replace(decode(chunks[0], Window), record=history_record))
            fields |= {"model": encode(model), "summary": encode(model and model.summary)}
        except Exception as error:
            log.exception("a model could not be fitted afresh", asset=name)
            fields[damage.MODEL] = (
                f"the model of {name!r} could not be fitted afresh after an upgrade "
                f"({str(error)[:200]}). Readings go unscored until a refit replaces it"
            ).encode()
    return StoredAsset.of(fields, stored.recent, chunks)


def _refitted(
    window: Window, state: State, settings: AssetSettings, earlier: EarlierFit, version: int
) -> tuple[Model | None, Record]:
    """A model in place of the earlier one, and the record that a first fit makes of the history.

    The window stays whole, for the worker to thin.
    """
    current = state.current
    if earlier.start != current.rules.start:
        return None, NO_RECORD  # it is relearning after an overhaul
    if settings.frozen and earlier.revision == current.revision:
        window = window[window.seqs < earlier.seq]
    model, thinned = fit(window, state, settings)
    if version > 1:  # A first fit learns the newest rows too, which may hold a fault's onset.
        model = fit(replace(window, record=thinned.record), state, settings, model)[0]
    return replace(model, summary=replace(model.summary, version=version)), thinned.record
