"""Tailchain: streaming condition monitoring. `Monitor` runs it on data frames."""

from importlib import import_module
from typing import TYPE_CHECKING

from tailchain.errors import BadInput, TailchainError

if TYPE_CHECKING:
    from tailchain.monitor.episode_view import EpisodeView
    from tailchain.python.monitor import Monitor

__all__ = ["BadInput", "EpisodeView", "Monitor", "TailchainError"]

# Every command imports this file, and most need neither polars nor Numba.
_ON_FIRST_USE = {
    "EpisodeView": "tailchain.monitor.episode_view",
    "Monitor": "tailchain.python.monitor",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'tailchain' has no attribute {name!r}")
        return getattr(import_module(_ON_FIRST_USE[name]), name)


def __dir__() -> list[str]:
    return __all__
