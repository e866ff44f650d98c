import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tailchain.detection.table.diagnostics import SWEEP, find_breaks, sweep_scan
from tailchain.detection.table.scan import MAX_ROWS, ScanOptions, scan_table
from tailchain.errors import BadInput, TooLarge

every_method = pytest.mark.parametrize("method", ["pcod", "ccod", "distance"])


def table_with_strays(columns, rows=1000, strays=15, sigmas=30):
    rng = np.random.default_rng(columns)
    directions = rng.normal(size=(strays, columns))
    far = sigmas * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.vstack([rng.normal(size=(rows, columns)), far])


@every_method
@pytest.mark.parametrize(("columns", "sigmas"), [(2, 30), (8, 12), (32, 14)])
def test_far_rows_are_flagged_and_few_others(method, columns, sigmas):
    outliers = scan_table(table_with_strays(columns, sigmas=sigmas), ScanOptions(method)).outliers
    assert outliers[1000:].all()
    assert outliers[:1000].mean() < (0.03 if method == "distance" else 0.01)


@pytest.mark.parametrize("method", ["pcod", "distance"])
@pytest.mark.parametrize("columns", [3, 10])
def test_many_scattered_outliers_do_not_hide_one_another(method, columns):
    rng = np.random.default_rng(0)
    values = np.vstack([rng.normal(size=(2000, columns)), rng.uniform(-15, 15, (100, columns))])
    assert scan_table(values, ScanOptions(method)).outliers[2000:].mean() > 0.95


def test_a_sparse_group_of_its_own_is_not_flagged():
    rng = np.random.default_rng(0)
    values = np.vstack([rng.random((900, 2)), 2 + 8 * rng.random((100, 2))])
    assert not scan_table(values, ScanOptions()).outliers.any()


def test_distance_is_to_the_kth_other_row_after_min_max_scaling():
    values = table_with_strays(3, rows=200) * [1, 1e3, 1e-3] + 1e6
    scan = scan_table(values, ScanOptions("distance", k=4))
    scaled = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    expected = np.sort(cdist(scaled, scaled, "cityblock"))[:, 4]
    np.testing.assert_allclose(scan.distances, expected, rtol=1e-4)
    assert np.all(np.diff(scan.p_values[np.argsort(scan.distances)]) <= 0)
    assert scan.p_values.min() > 0


def test_a_spike_is_blamed_on_its_column_with_the_value_the_others_imply():
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 10, (800, 1)) * [1, 2, 3] + rng.normal(0, 0.05, (800, 3))
    values[7] = [2, 40, 6]
    scan = scan_table(values, ScanOptions())
    assert np.flatnonzero(scan.outliers).tolist() == [7]
    assert scan.shares[0].argmax() == 1
    assert scan.shares[0].sum() == pytest.approx(1)
    assert scan.expected[0, 1] == pytest.approx(4, abs=0.3)


@every_method
@pytest.mark.parametrize(
    "faults",
    [{1: 40}, {1: 16}, {1: 60, 3: -80}, {2: -1e30}, {0: -9999, 4: 1e12}],
    ids=["spike", "within its range", "two at once", "wild", "two wild"],
)
def test_only_the_faulty_columns_are_blamed_and_each_gets_its_true_value(method, faults):
    rng, gains = np.random.default_rng(0), np.arange(1.0, 6)
    values = rng.uniform(0, 10, (800, 1)) * gains + rng.normal(0, 0.05, (800, 5))
    values[7] = 2 * gains
    values[7, list(faults)] = list(faults.values())
    scan = scan_table(values, ScanOptions(method))
    assert scan.outliers[7]
    at = scan.outliers[:7].sum()
    assert np.flatnonzero(scan.shares[at]).tolist() == list(faults)
    np.testing.assert_allclose(scan.expected[at], 2 * gains, rtol=0.1)


def test_gaps_make_no_outliers_and_hide_none():
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 10, (800, 1)) * [1, 2, 3] + rng.normal(0, 0.05, (800, 3))
    values[rng.integers(800, size=100), rng.integers(3, size=100)] = np.nan
    values[3], values[7] = np.nan, [np.nan, 18, 2]
    scan = scan_table(values, ScanOptions())
    assert 3 not in scan.rows
    assert scan.rows[scan.outliers].tolist() == [7]
    assert scan.shares[0, 0] == 0


def test_pca_keeps_the_share_of_variance_asked_for():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 4)) @ rng.normal(size=(4, 20))
    assert scan_table(values, ScanOptions(pca=0.999)).points.shape == (300, 4)
    assert scan_table(values, ScanOptions(pca=0.1)).points.shape == (300, 3)


@every_method
@pytest.mark.parametrize(
    ("values", "flagged"),
    [
        (np.ones((50, 2)), []),
        (np.arange(4.0)[:, None], []),
        (np.c_[np.arange(60.0), np.full(60, np.nan)], []),
        (np.append(np.ones(60), 9.0)[:, None], [60]),
        (np.append(np.arange(300.0) % 3, 40.0)[:, None], [300]),
        (np.append(np.arange(300.0), 1e30)[:, None], [300]),
    ],
    ids=["constant", "tiny", "empty column", "one change", "three levels", "huge"],
)
def test_degenerate_tables(method, values, flagged):
    scan = scan_table(values, ScanOptions(method))
    assert scan.outliers[flagged].all()
    by_chance = 0.03 * len(values) if method == "distance" else 0
    assert scan.outliers.sum() - len(flagged) <= by_chance


@pytest.mark.parametrize(
    ("rows", "options", "error", "words"),
    [
        (3, ScanOptions(), BadInput, "at least 4 rows"),
        (10, ScanOptions(k=10), BadInput, "from 1 to 9"),
        (10, ScanOptions(gamma=float("nan")), BadInput, "--gamma"),
        (10, ScanOptions(pca=95), BadInput, "0.95"),
        (10, ScanOptions(p_threshold=5), BadInput, "--p-threshold"),
        (10, ScanOptions("distance", published=True), BadInput, "--published"),
        (100_000, ScanOptions(k=1000), TooLarge, "at most 250"),
        (MAX_ROWS + 1, ScanOptions(), TooLarge, "500,000 rows"),
    ],
)
def test_bad_requests_name_their_cause(rows, options, error, words):
    with pytest.raises(error, match=words):
        scan_table(np.zeros((rows, 1)), options)


@every_method
def test_the_sweep_gives_what_a_scan_at_each_k_would(method):
    values = table_with_strays(4, rows=300, strays=30, sigmas=6)
    sweep = sweep_scan(scan_table(values, ScanOptions(method)))
    assert [at.k for at in sweep] == list(SWEEP)
    for at in sweep[::11]:
        scan = scan_table(values, ScanOptions(method, k=at.k))
        assert at.flagged_share == scan.outliers.mean()
        assert at.median_distance == pytest.approx(np.median(scan.distances))


def test_every_outlier_has_the_link_at_which_it_broke_off():
    scan = scan_table(table_with_strays(4, rows=300, strays=3), ScanOptions())
    breaks, matrix = find_breaks(scan.points, scan.metric, scan.chains), cdist(*[scan.points] * 2)
    assert {300, 301, 302} <= set(breaks.points)
    assert np.all(scan.chains.labels[breaks.anchors] >= 0)
    np.testing.assert_allclose(breaks.lengths, matrix[breaks.points, breaks.anchors], rtol=1e-5)
    assert np.all(breaks.ratios > scan.gamma)
