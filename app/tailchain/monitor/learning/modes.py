"""Offering readings held out of the window as a possible new operating mode."""

import numpy as np

from tailchain.detection.arrays import Bools
from tailchain.detection.chains.pcod import CHAIN_K, find_chains
from tailchain.detection.residuals.mixture import Mixture
from tailchain.detection.search.neighbours import Index
from tailchain.detection.tuning import INSTANT
from tailchain.detection.views.detector import Detector
from tailchain.monitor.learning.comparison import compare
from tailchain.monitor.learning.eligibility import within
from tailchain.monitor.learning.reference import Columns
from tailchain.monitor.learning.summary import Mode
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State

_FEWEST_ROWS = 30
_MOST_MODES = 3
_LOOSEST = 3.0  # scales: a fault that is still on the move is no mode


def suggest_modes(
    detector: Detector, mixture: Mixture, columns: Columns, held: Bools, state: State,
    settings: AssetSettings,
) -> tuple[Mode, ...]:  # fmt: skip
    seqs, newest = columns.window.seqs, int(state.live["seq"][0])
    episodes = np.zeros(len(seqs), np.int64)
    for episode in state.episodes():
        if episode.verdict is None and not (
            episode.learnable or episode.backlog or episode.standing
        ):
            episodes[within(seqs, [episode.span(newest)])] = episode.id
    held = columns.complete(held & (episodes > 0))
    if held.sum() < _FEWEST_ROWS:
        return ()
    values, episodes, view = columns.values(held), episodes[held], detector.views[INSTANT]
    points = view.space.project(values - detector.centre)
    chains = find_chains(*Index(points, detector.metric).search_self(CHAIN_K), detector.gamma)
    # What is less than a sensor's everyday swing is no other way of running.
    matters = dict(zip(columns.names, mixture.unit, strict=True)) | settings.least_deviations
    modes = []
    for chain in np.argsort(-chains.sizes, kind="stable")[:_MOST_MODES]:
        members = chains.labels == chain
        loose = chains.mean_links[chain] > _LOOSEST * view.scale
        own = [n for n in np.unique(episodes).tolist() if members[episodes == n].mean() > 0.5]
        if members.sum() >= _FEWEST_ROWS and own and not loose:
            differences = compare(mixture, values[members], ~columns.context).largest(columns)
            if any(abs(e.value - e.expected) > matters[e.sensor] for e in differences):
                modes.append(Mode(own[0], tuple(own), int(members.sum()), differences))
    return tuple(modes)
