"""Array type names, and the one way kernels are compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[Any]

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _source_stamp() -> str:
    """A hash of every source that a kernel can take code or constants from."""
    packages = (resources.files(name).iterdir() for name in ("app.detection", "app.monitor"))
    sources = sorted(f.read_bytes() for files in packages for f in files if f.name.endswith(".py"))
    return f"_{zlib.crc32(b''.join(sources)):08x}"


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk, keeping the signature for the type checker."""
    import numba  # here, so that commands which need only the types start quickly

    # Numba would keep a cached kernel although one it calls, in another file, has changed.
    function.__qualname__ += _source_stamp()
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
