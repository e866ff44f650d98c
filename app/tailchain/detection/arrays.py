"""Array type names, and the one way kernels are compiled."""

import re
import zlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
lazy import numba

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[Any]

_PACKAGE = files("tailchain")
_OWN_IMPORT = re.compile(r"^(?:lazy )?from (tailchain\.[\w.]+) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _read_module(module: str) -> tuple[int, list[str]]:
    """A hash of its source, and what it imports. A name may be a module, so each is listed."""
    path = module.removeprefix("tailchain.").replace(".", "/")
    for file in map(_PACKAGE.joinpath, (f"{path}.py", f"{path}/__init__.py")):
        if file.is_file():
            source, imported = file.read_text("utf-8"), []
            for origin, names in _OWN_IMPORT.findall(source):
                imported += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
            return zlib.crc32(source.encode()), imported
    return 0, []


@cache
def _source_stamp(module: str) -> str:
    """A hash of a module's source, and of all that it can take code or constants from."""
    hashes, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in hashes:
            hashes[name], imported = _read_module(name)
            waiting += imported
    return f"{zlib.crc32(repr(sorted(hashes.items())).encode()):08x}"


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and cache on disk, keeping the signature for the type checker."""
    # Numba would keep a cached kernel although one it calls, in another file, has changed.
    function.__qualname__ += f"_{_source_stamp(function.__module__)}"
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
