import warnings

import numpy as np
import pytest
from scipy import stats

from tailchain.detection.distributions.families import FAMILIES, fit_families, fit_family

SCIPY = dict(
    zip(
        FAMILIES,
        [
            *(stats.norm, stats.t, stats.laplace, stats.logistic, stats.skewnorm, stats.expon),
            *(stats.chi2, stats.gamma, stats.weibull_min, stats.invgauss, stats.rayleigh),
            *(stats.wald, stats.pareto, stats.nakagami, stats.logistic, stats.powerlaw),
            stats.skewnorm,
        ],
        strict=True,
    )
)
_rng = np.random.default_rng(0)
SAMPLES = {
    "skewed": _rng.gamma(3, 0.2, 400),
    "offset": 9 + _rng.gamma(30, 0.1, 400),
    "heavy": np.exp(0.4 * _rng.standard_t(4, 400)),
}
every_family = pytest.mark.parametrize("name", FAMILIES)


def fitted_scale(name, distances):
    return np.log(distances) if name.startswith("log_") else distances


@every_family
@pytest.mark.parametrize("sample", SAMPLES)
def test_the_likelihood_is_at_least_scipys(name, sample):
    values, twin = fitted_scale(name, SAMPLES[sample]), SCIPY[name]
    fit = fit_family(name, SAMPLES[sample])
    with warnings.catch_warnings(action="ignore"):
        # A power law's likelihood has no upper bound as its location nears the smallest value.
        fixed = {"floc": fit.params[-2]} if name == "power_law" else {}
        theirs = twin.logpdf(values, *twin.fit(values, **fixed)).mean()
    # The ends of a support are fitted to data points, which rounding must not exclude.
    low, high = twin.support(*fit.params)
    inside = values.clip(low + 1e-12, high - 1e-12)
    np.testing.assert_allclose(inside, values, rtol=0, atol=1e-11)
    ours = twin.logpdf(inside, *fit.params).mean()
    assert ours >= theirs - 2e-3


@every_family
@pytest.mark.parametrize("sample", SAMPLES)
def test_curves_and_r2_match_scipy(name, sample):
    fit = fit_family(name, SAMPLES[sample])
    twin = SCIPY[name](*fit.params)
    distances = np.quantile(SAMPLES[sample], [0.01, 0.3, 0.7, 0.99])
    values = fitted_scale(name, distances)
    np.testing.assert_allclose(fit.logsf(distances), twin.logsf(values), rtol=1e-6, atol=1e-12)
    chances = np.array([0.99, 0.5, 1e-2, 1e-6])
    np.testing.assert_allclose(fitted_scale(name, fit.isf(chances)), twin.isf(chances), rtol=1e-5)
    r = stats.probplot(fitted_scale(name, SAMPLES[sample]), dist=twin)[1][2]
    assert fit.r2 == pytest.approx(r**2, abs=3e-4)


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "power_law"])
@pytest.mark.parametrize("sample", SAMPLES)
def test_far_tails_stay_finite_and_keep_falling(name, sample):
    fit = fit_family(name, SAMPLES[sample])
    tail = fit.logsf(SAMPLES[sample].max() * np.geomspace(1, 1e30, 5000))
    assert np.isfinite(tail).all()
    assert np.all(np.diff(tail) < 0)
    if name != "log_t":  # Its quantile is too large for a float.
        assert fit.logsf(fit.isf(1e-14)) == pytest.approx(np.log(1e-14), rel=1e-3)


@pytest.mark.parametrize("distances", [[], [1.0, 2.0], [0.0] * 50, [3.0] * 50])
def test_nothing_is_fitted_to_too_little(distances):
    assert fit_families(np.array(distances)) == []


@pytest.mark.parametrize("seed", range(24))
def test_zeros_ties_and_spikes_give_sound_fits(seed):
    rng = np.random.default_rng(seed)
    levels = np.append(0, rng.lognormal(0, 1 + seed % 8, 1 + seed % 4)) * 10.0 ** (5 * seed - 60)
    weights = rng.dirichlet(np.full(len(levels), 0.3))
    distances = np.append(levels, rng.choice(levels, rng.choice([6, 500]), p=weights))
    fits = fit_families(distances)
    assert len(fits) >= 12
    for fit in fits:
        tail = fit.logsf(np.unique(distances))
        assert 0 <= fit.r2 <= 1 + 1e-9
        assert tail[0] <= 0
        assert np.all(tail[1:] <= tail[:-1]), fit
