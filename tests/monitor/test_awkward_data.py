"""Whatever numbers arrive, results are finite or null, and a fit either works or says why not."""

import contextlib

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tailchain.errors import BadInput
from tailchain.monitor import actions
from tailchain.monitor.readings import SECOND
from tests.monitor.machines import Asset

SENSORS = {
    "noise": lambda random, rows: random.normal(size=rows),
    "constant": lambda random, rows: np.full(rows, random.choice([0, -3.5, 1e29])),
    "switch": lambda random, rows: 1.0 * (random.random(rows) < random.choice([0.002, 0.5])),
    "counter": lambda random, rows: 1e9 + np.arange(rows),
    "tiny": lambda random, rows: random.choice([1e-300, 1e-42, 1e-20]) * random.normal(size=rows),
    "huge": lambda random, rows: 1e29 * random.normal(size=rows),
    "wild": lambda random, rows: random.normal(size=rows) * 10.0 ** random.integers(-30, 30, rows),
    "patchy": lambda random, rows: np.where(random.random(rows) < 0.4, np.nan, random.random(rows)),
    "absent": lambda random, rows: np.full(rows, np.nan),
    "twin": lambda random, rows: np.sin(np.arange(rows) / 9),
}
ACTIONS = [
    actions.Accept(episode=1),
    actions.Confirm(episode=1),
    actions.Undo(),
    actions.Overhaul(run_in_seconds=0),
    actions.Resume(),
]


@st.composite
def lives(draw):
    kinds = st.sampled_from(list(SENSORS))
    first = draw(st.lists(kinds, min_size=1, max_size=5))
    stretches = [(first, draw(st.integers(1, 700)), None)]
    for _ in range(3):
        later = [draw(st.one_of(st.just(kind), st.just(kind), kinds)) for kind in first]
        stretches.append((later, draw(st.integers(1, 500)), draw(st.sampled_from(ACTIONS))))
    return stretches


@settings(max_examples=60)
@given(
    life=lives(),
    seed=st.integers(0, 99),
    period=st.sampled_from([0, 1, 3600]),
    history=st.booleans(),
    context=st.sampled_from([(), ("s1",)]),
    k=st.sampled_from([1, 5, 50]),
)
def test_results_are_finite_or_null(life, seed, period, history, context, k):
    random, asset = np.random.default_rng(seed), Asset(context=context, k=k)
    asset.period = period * SECOND
    for kinds, count, action in life:
        values = np.column_stack([SENSORS[kind](random, count) for kind in kinds])
        try:
            if action is None and history:
                asset.load_history(asset.stamp(values))
                continue
            rows = asset.send(values)
        except BadInput:
            return
        scored = rows[rows["model_version"] > 0]
        assert np.isfinite(scored["distance"]).all()
        assert ((scored["p_value"] > 0) & (scored["p_value"] <= 1)).all()
        assert np.isnan(rows[rows["model_version"] == 0]["p_value"]).all()
        for field in ("share", "value", "expected"):
            assert np.isfinite(asset.last.results.contributions[field]).all()
        assert all(episode.sensors for episode in asset.episodes)
        if asset.summary and asset.summary.drift_level is not None:
            assert np.isfinite(asset.summary.drift_level)
        if action:
            with contextlib.suppress(BadInput):
                asset.apply(action)
