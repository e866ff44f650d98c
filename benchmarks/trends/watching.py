"""A monitor in memory, fed a part at a time.

Trends take nothing from a refit, so what measures them alone is `frozen`, and far quicker.
"""

import copy as copying

from tailchain.monitor.replay import Replay
from tailchain.monitor.settings import AssetSettings


def started(history, **settings):
    replay = Replay(AssetSettings(**settings))
    replay.load_history(history)
    replay.refit_if_due()
    return replay


def run(replay, readings):
    for _ in replay.run(readings):
        pass
    return replay


def copy(replay):
    twin = copying.copy(replay)
    twin.window, twin._episodes = list(replay.window), dict(replay._episodes)
    return twin
