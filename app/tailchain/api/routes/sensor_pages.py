"""A screen's charts come a few sensors at a time, and can be searched."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from fastapi import Depends, Query


class SensorPage(NamedTuple):
    shown: list[str]
    found: int
    pages: int


@dataclass(frozen=True)
class _Asked:
    search: str
    page: int

    def among(self, sensors: Sequence[str], at_once: int) -> SensorPage:
        found = [name for name in sensors if self.search.casefold() in name.casefold()]
        pages = max(-(-len(found) // at_once), 1)
        first = min(self.page, pages - 1) * at_once
        return SensorPage(found[first : first + at_once], len(found), pages)


async def _asked(
    search: Annotated[str, Query(max_length=200)] = "", page: Annotated[int, Query(ge=0)] = 0
) -> _Asked:
    return _Asked(search, page)


PageAsked = Annotated[_Asked, Depends(_asked)]
