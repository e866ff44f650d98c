"""Arrays that are sliced, joined and checked together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tailchain.detection.arrays import Bools, Ints
from tailchain.errors import BadInput
from tailchain.monitor.readings import MAX_MAGNITUDE

_MOST_VIEWS = 8


@dataclass(frozen=True, slots=True)
class Table:
    """Arrays with a row each for the same things, oldest first. Sensors are the last axis."""

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.__dataclass_fields__))))

    def __getitem__(self, rows: Bools | Ints) -> Self:
        places = np.arange(len(self))[rows]  # `take` is several times as fast as an index
        return replace(self, **{name: e.take(places, 0) for name, e in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}

    def _followed_by(self, others: Sequence[Self]) -> Self:
        joined, others = {}, [each for each in others if len(each)]
        for name, own in self._arrays().items():
            parts = [own, *(getattr(each, name) for each in others)]
            shape = tuple(map(max, zip(*{part.shape[1:] for part in parts}, strict=True)))
            blank = np.nan if own.dtype.kind == "f" else 0
            for at, part in enumerate(parts):
                if part.shape[1:] != shape:
                    parts[at] = np.full((len(part), *shape), blank, part.dtype)
                    parts[at][tuple(map(slice, part.shape))] = part
            joined[name] = np.concatenate(parts)
        return replace(self, **joined)

    def _check(self, like: Self, sensors: int) -> None:
        for name, part in self._arrays().items():
            if (part.dtype, part.ndim) != (getattr(like, name).dtype, getattr(like, name).ndim):
                raise BadInput(f"the window's {name} have the wrong type")
        for name, part in self._arrays().items():
            if len(part) != len(self) or max(part.shape[1:], default=0) > max(sensors, _MOST_VIEWS):
                raise BadInput("the window's arrays do not agree in size")
            if part.dtype.kind == "f" and (np.abs(part.astype(float)) > 2 * MAX_MAGNITUDE).any():
                raise BadInput(f"the window's {name} hold a value beyond ±{MAX_MAGNITUDE:g}")
