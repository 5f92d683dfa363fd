import numpy as np
import pytest
from scipy import stats

from datarich.core.inference import Estimates, serial_inflation
from datarich.core.sandwich import cluster_df
from datarich.studies.simulations.designs import autoregressive


def test_clustered_errors_are_those_of_the_clusters_means():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 1)) + rng.normal(size=(12, 5))
    scores = (values - values.mean()).reshape(-1, 1) / values.size
    found = Estimates.from_scores(np.zeros(1), scores, clusters=np.repeat(np.arange(12), 5))
    assert found.se.item() == pytest.approx(stats.sem(values.mean(axis=1)))
    assert found.df.item() <= 11


def test_intervals_cover_beside_one_giant_cluster():
    clusters = np.r_[np.zeros(60, int), 1:21]
    values = np.random.default_rng(0).normal(size=(80, 4000))
    means = values.mean(axis=0)
    found = Estimates.from_scores(means, (values - means) / 80, clusters=clusters)
    assert 0.94 < np.mean(np.abs(means) < found.margin(0.95)) < 0.985


def test_equal_clusters_have_students_degrees_of_freedom():
    np.testing.assert_allclose(cluster_df(np.full((10, 1), 0.1)), 9, rtol=1e-3)


def test_p_values_and_bands_allow_for_the_rows_with_a_number():
    table = Estimates(np.array([3, np.nan, 1, 2.5]), np.ones(4)).columns()
    p = 2 * stats.norm.sf([3, 1, 2.5])
    np.testing.assert_allclose(table["p_adjusted"], [3 * p[0], np.nan, p[1], 2 * p[2]])
    assert (2 * stats.norm.cdf(table["band_upper"][0] - 3) - 1) ** 3 == pytest.approx(0.95)


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_serial_inflation_is_the_long_run_variance(correlation):
    scores = autoregressive(np.random.default_rng(0), (300, 400), correlation).T
    assert serial_inflation(scores) == pytest.approx(
        (1 + correlation) / (1 - correlation), rel=0.06
    )
