"""The version of everything stored. What is older is migrated, and what is newer refused."""

import zlib

from tailchain.errors import TryAgain, UnfitStore, Unreadable
from tailchain.monitor.results import CONTRIBUTION, RESULT
from tailchain.monitor.state import CLOCK, LIVE, TRACKER

FORMAT = 2  # of the service's own keys, of each asset, of an export and of a backup

# Records are stored as bare bytes, so an asset's stamp also names their layout. Should a dtype
# change while FORMAT does not, old assets are refused rather than misread.
_LAYOUT = repr([each.descr for each in (LIVE, CLOCK, TRACKER, RESULT, CONTRIBUTION)])
STAMP = b"%d:%08x" % (FORMAT, zlib.crc32(_LAYOUT.encode()))


class Outdated(TryAgain):
    """An asset is in an earlier format, and can be read once it is migrated."""


def format_of(stamp: bytes) -> int:
    return int(stamp.partition(b":")[0])


def is_outdated(stamp: bytes | None) -> bool:
    return (stamp or b"").startswith(tuple(b"%d:" % number for number in range(1, FORMAT)))


def check_format(number: int, what: str) -> None:
    if not 1 <= number <= FORMAT:
        raise Unreadable(
            f"{what} is in format {number}, and this release reads formats 1 to {FORMAT}: "
            "upgrade Tailchain"
        )


def check_stamp(stamp: bytes, what: str) -> None:
    if stamp != STAMP:
        check_format(format_of(stamp), what)
        if is_outdated(stamp):
            raise Outdated(f"{what} is being upgraded")
        raise Unreadable(f"{what} was written by a build with another layout of its records")


def check_store(number: bytes | None) -> None:
    try:
        check_format(int(number or FORMAT), "the data in Redis")
    except (Unreadable, ValueError) as error:
        raise UnfitStore(str(error)) from None
