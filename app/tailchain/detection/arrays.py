"""Array type names, and the one way kernels are compiled."""

import inspect
import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[Any]


_OWN_IMPORT = re.compile(r"^from (tailchain\.[\w.]+) import", re.MULTILINE)


@cache
def _source_stamp(module: str) -> str:
    """A hash of a module's source, and of all that it can take code or constants from."""
    source = inspect.getsource(sys.modules[module])
    imported = sorted(set(_OWN_IMPORT.findall(source)))
    return f"{zlib.crc32(''.join([source, *map(_source_stamp, imported)]).encode()):08x}"


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and cache on disk, keeping the signature for the type checker."""
    import numba  # here, so that commands which need only the types start quickly

    # Numba would keep a cached kernel although one it calls, in another file, has changed.
    function.__qualname__ += f"_{_source_stamp(function.__module__)}"
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
