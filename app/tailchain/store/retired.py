"""Episodes that the state has let go of. Each has a field of the record, which no reading loads.

The fields form a ring, so that storing one needs no read, and drops the oldest by itself.
"""

from collections.abc import Iterable

from tailchain.monitor.episodes import Episode
from tailchain.monitor.state import State
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link
from tailchain.store.schema.codec import decode, encode, reading

KEPT_EPISODES = 1500  # two a day for two years


def fields_for(state: State) -> dict[str, bytes]:
    kept = _kept_numbers(state)
    return {_field(each.id): encode(each) for each in state.archive.retired if each.id in kept}


async def read_retired(
    link: Link, asset: str, state: State, numbers: Iterable[int] | None = None
) -> list[Episode]:
    """Those that are kept and that the state does not hold: all, or only some numbers."""
    if state.archive.retired_until is None:
        return []
    wanted = set(_kept_numbers(state)) - {each.id for each in state.episodes()}
    wanted = wanted if numbers is None else wanted.intersection(numbers)
    if not wanted:
        return []
    stored = await link.call("HMGET", keys.of(asset).record, *map(_field, sorted(wanted)))
    with reading(f"an old episode of {asset!r}"):
        episodes = [decode(each, Episode) for each in stored if each is not None]
    return [each for each in episodes if each.id in wanted]


def _kept_numbers(state: State) -> range:
    total = state.current.episodes_total
    return range(max(total - KEPT_EPISODES, 0) + 1, total + 1)


def _field(number: int) -> str:
    return f"episode:{number % KEPT_EPISODES}"
