"""Compiling the kernels ahead of the first reading, by monitoring a small made-up asset."""

import numpy as np

from tailchain.detection.chains.pcod import CHAIN_K
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.replay import Replay
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.stream.step import step

_LIVE = 20


def _readings() -> Readings:
    values = np.random.default_rng(0).normal(size=(20 * CHAIN_K, 2))
    values[-_LIVE:, 0] += 4  # A shift, a hole, a rounding and spikes each take a way of their own.
    values[-7, 1], values[-5], values[-3:, 0] = np.nan, 1, 50
    return Readings(("a", "b"), np.arange(len(values)) * SECOND, values)


def compile_fitting() -> None:
    replay, readings = Replay(AssetSettings()), _readings()
    replay.load_history(readings[:-_LIVE])
    list(replay.run(readings[-_LIVE:]))


def compile_scoring() -> None:
    """The same kernels in another order, so that two processes starting together share the work."""
    step(None, State(), _readings(), AssetSettings())
    compile_fitting()
