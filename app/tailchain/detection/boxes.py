"""A kernel takes a typed list in one move, however many arrays it holds."""

from typing import Any

from numba.typed import List

from tailchain.detection.arrays import kernel


@kernel
def boxed(value: Any) -> Any:
    """A list made here needs no compiling at each start, as one made in Python would."""
    box = List()
    box.append(value)
    return box
