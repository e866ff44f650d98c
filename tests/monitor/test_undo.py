"""Any action, then its undo, leaves an asset as its untouched twin."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from tailchain.errors import BadInput
from tailchain.monitor import actions
from tailchain.monitor.condition import describe
from tailchain.monitor.learning.history import with_load_logged
from tailchain.monitor.readings import to_datetime
from tailchain.monitor.transitions import with_current
from tests.monitor.machines import START, Asset, noise, shifted

HOUR = 3600
RESTING, SOUNDING, STANDING = (2, 30), (3, 14), (1, 5)


@pytest.fixture(scope="module")
def lived():
    """It has suspect history, a standing change, and closed, resting and sounding episodes."""
    history = noise(1500, 6)
    history[700:712, 5] += 40
    asset = Asset(history, period=HOUR, window_rows=512)
    for values in (
        shifted(noise(10, 6, seed=1), 0, 14),
        noise(60, 6, seed=2),
        shifted(noise(400, 6, seed=3), *STANDING),
        shifted(shifted(noise(2, 6, seed=4), *STANDING), *RESTING),
        shifted(noise(10, 6, seed=5), *STANDING),
        shifted(shifted(noise(4, 6, seed=6), *STANDING), *SOUNDING),
    ):
        asset.send(values)
    current = asset.state.current
    assert asset.summary.suspect_spans
    assert current.standing
    assert [each.resting for each in current.open_episodes] == [True, False]
    return asset


def twin_of(asset):
    twin = copy(asset)
    twin.window, twin._episodes = list(asset.window), dict(asset._episodes)
    return twin


def refit(asset):
    asset.state = with_current(asset.state, revision=asset.state.current.revision + 1)
    asset.refit_if_due()


def deeds(asset, random):
    """Every action that can be undone, on every episode. None stands for loading history."""
    suspect, first = asset.summary.suspect_spans[0], int(random.integers(1200))
    start, end = (to_datetime(START + asset.period * at) for at in (first, first + 100))
    return [
        *(
            kind(episode=each.id, note=f"note {random.integers(99)}")
            for kind in (actions.Accept, actions.Confirm)
            for each in asset.state.episodes()
        ),
        *(actions.Assign(episode=each.id, owner="Shift B") for each in asset.state.episodes()[::2]),
        actions.AcceptDrift(),
        actions.Include(start=suspect.start, end=suspect.end),
        actions.Exclude(start=start, end=end),
        actions.Overhaul(),
        None,
    ]


def do(asset, deed):
    if deed is None:
        before, times = asset.state, START - asset.period * np.arange(200, 0, -1)
        asset.load_history(asset.stamp(shifted(noise(200, 6, seed=9), 4, 14), times))
        asset.state = with_load_logged(before, asset.state, "", 0, continued=False)
    else:
        asset.apply(deed)
    return asset.state.archive.log[-1].id


def seen(asset):
    state = asset.state
    # Undone history stays on record, and has moved the window's clock.
    current = replace(state.current, revision=0, rules=replace(state.current.rules, withdrawn=()))
    condition = describe(state.live, current, asset.summary, asset.settings, 0)
    return current, state.episodes(), condition


def probe(asset):
    """Whether each kind of running alarms, by its end."""
    alarms = []
    for change in (SOUNDING, (0, 0), (0, 14), (0, 0), (4, 14), (0, 0), (5, 40), (0, 0), RESTING):
        values = shifted(shifted(noise(12, 6, seed=len(alarms)), *STANDING), *change)
        alarms.append(asset.send(values))
    return np.concatenate(alarms)


def test_each_action_and_its_undo_leave_every_result_as_it_was(lived):
    untouched = twin_of(lived)
    refit(untouched)
    expected = probe(untouched)
    for deed in deeds(lived, np.random.default_rng(0))[:-1]:
        asset = twin_of(lived)
        asset.apply(actions.Undo(entry=do(asset, deed)))
        assert seen(asset) == seen(lived), deed
        if isinstance(deed, actions.Assign):  # which brings no refit of its own
            refit(asset)
        assert probe(asset).tobytes() == expected.tobytes(), deed
        assert asset.state.episodes() == untouched.state.episodes()


@pytest.mark.parametrize("seed", range(12))
def test_actions_that_were_learnt_can_be_undone_in_any_order(lived, seed):
    random, asset, untouched = np.random.default_rng(seed), twin_of(lived), twin_of(lived)
    possible, entries = deeds(lived, random), []
    for at in (seed % len(possible), *random.permutation(len(possible))[:3]):
        try:
            entries.append(do(asset, possible[at]))
        except BadInput:  # such as accepting twice
            continue
        asset.refit_if_due()
    while entries:
        number = entries[random.integers(len(entries))]
        try:
            asset.apply(actions.Undo(entry=number))
        except BadInput as error:
            if "undo it first" not in str(error) or number == entries[-1]:
                raise
        else:
            entries.remove(number)
    current, *rest = seen(asset)
    assert [replace(current, rules=replace(current.rules, unlearnt=())), rest[0]] == [
        *seen(lived)[:2]
    ]
    assert rest[1].calibration == seen(lived)[2].calibration
    refit(untouched)
    ends = slice(11, None, 12)
    assert probe(asset)["alarm"][ends].tolist() == probe(untouched)["alarm"][ends].tolist()


def test_an_open_episode_goes_on_when_its_acceptance_is_undone_later(lived):
    asset, number = twin_of(lived), lived.state.current.sounding().id
    fault = shifted(shifted(noise(10, 6, seed=7), *STANDING), *SOUNDING)
    asset.apply(actions.Accept(episode=number))
    asset.send(fault[:5])
    asset.apply(actions.Undo())
    assert asset.send(fault[5:])["alarm"][-1]
    assert asset.state.current.sounding().id == number
