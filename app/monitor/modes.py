"""Offering readings held out of the window as a possible new operating mode."""

import numpy as np

from app.detection.arrays import Bools, Ints
from app.detection.chains import CHAIN_K, find_chains
from app.detection.detector import Detector, Sample
from app.detection.neighbours import Index
from app.monitor.drift import compare
from app.monitor.summary import Mode

_FEWEST_ROWS = 30
_MOST_MODES = 3
_LOOSEST = 3.0  # times the reference's links: a fault still on the move is no mode


def suggest_modes(
    detector: Detector, held: Sample, episodes: Ints, sensors: tuple[str, ...], context: Bools
) -> tuple[Mode, ...]:
    """`episodes` gives the episode of each held row."""
    if len(held) < _FEWEST_ROWS:
        return ()
    points = detector.instant_view.space.project(np.ascontiguousarray(held.values - detector.centre))
    chains = find_chains(*Index(points, detector.metric).search_self(CHAIN_K), detector.gamma)
    modes = []
    for chain in np.argsort(-chains.sizes, kind="stable")[:_MOST_MODES]:
        members = chains.labels == chain
        loose = chains.mean_links[chain] > _LOOSEST * detector.instant_view.scale
        own = [n for n in np.unique(episodes).tolist() if members[episodes == n].mean() > 0.5]
        if members.sum() >= _FEWEST_ROWS and own and not loose:
            differences = compare(detector, held[members], sensors, context)[1]
            modes.append(Mode(own[0], tuple(own), int(members.sum()), differences))
    return tuple(modes)
