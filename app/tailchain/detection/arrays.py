"""Array type names, and the one way kernels are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
lazy import numba

lazy from tailchain.detection.kernel_cache import KernelCache, source_stamp

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[Any]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and cache on disk, keeping the signature for the type checker."""
    # Numba would keep a cached kernel although one it calls, in another file, has changed.
    function.__qualname__ += f"_{source_stamp(function.__module__)}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = KernelCache(function)  # as `cache=True` would
    return cast(Function, compiled)
