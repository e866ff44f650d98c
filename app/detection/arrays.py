"""Array type names, and the one way kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[Any]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk, keeping the signature for the type checker."""
    import numba  # here, so that commands which need only the types start quickly

    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
