"""Today's stored layout as plain data, to compare with the one that a fixture was made under."""

import dataclasses
import typing

import msgspec
from numpy.typing import NDArray

from tailchain.ingest.assembly.timeline import Timeline
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.window import Window
from tailchain.monitor.state import State
from tailchain.store.redis import keys
from tailchain.store.schema.formats import STAMP
from tailchain.store.schema.marker import CommitMarker
from tailchain.store.schema.record import Checkpoint, Fitting
from tailchain.store.write.parking import Delivery

ROOTS = (State, Checkpoint, Fitting, Window, Model, CommitMarker, Timeline, Delivery)


def fields_of(kind):
    """Each field's type, with a class's fields in place of its name, which is not stored."""
    if isinstance(kind, type) and (
        dataclasses.is_dataclass(kind)
        or issubclass(kind, msgspec.Struct)
        or hasattr(kind, "_fields")
    ):
        return {name: fields_of(hint) for name, hint in typing.get_type_hints(kind).items()}
    if typing.get_origin(kind) is NDArray:
        return "array"
    return [fields_of(part) for part in typing.get_args(kind)] or getattr(
        kind, "__name__", str(kind)
    )


def layout():
    """The stamp covers the record dtypes."""
    return {"stamp": STAMP.decode(), "keys": list(keys.of("a")), "types": [*map(fields_of, ROOTS)]}
