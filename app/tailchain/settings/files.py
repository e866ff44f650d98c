"""The options for reading a file, given by name in a query or in a Python call."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tailchain.errors import BadInput
from tailchain.ingest.files import FileOptions
from tailchain.settings.layers import explain

_OPTIONS = TypeAdapter(FileOptions)


def file_options(given: Mapping[str, Any]) -> FileOptions:
    named = {
        "from_" if name == "from" else name: str(value) if isinstance(value, date) else value
        for name, value in given.items()
    }
    if unknown := named.keys() - FileOptions.__dataclass_fields__.keys():
        raise BadInput(f"{min(unknown)[:60]!r} is not an option for reading a table")
    try:
        return _OPTIONS.validate_python(named)
    except ValidationError as error:
        raise BadInput(explain(error.errors())) from None
