"""Tailchain: streaming condition monitoring. `Monitor` runs it on data frames."""

from tailchain.errors import BadInput, TailchainError

# Every command imports this file, and most need neither polars nor Numba.
lazy from tailchain.monitor.episode_view import EpisodeView
lazy from tailchain.python.monitor import Monitor

__all__ = ["BadInput", "EpisodeView", "Monitor", "TailchainError"]
