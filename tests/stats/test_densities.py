import numpy as np
import pytest
from scipy import stats

from agent.stats.chi_square import upper_quantile
from agent.stats.gaussian import Independent, Multivariate


def log_density(distances):
    return distances.log_peak - distances.parts.sum(1) / 2


def gaussian(width=6):
    random = np.random.default_rng(0)
    root, mean = random.normal(size=(width, width)), random.normal(size=width)
    return mean, root @ root.T, 3 * random.normal(size=(200, width))


def with_gaps(values):
    values[:, 1:][np.random.default_rng(1).random(values[:, 1:].shape) < 0.3] = np.nan
    return values


@pytest.mark.parametrize("degrees", [1, 2, 3, 33, 38, 500, 1000])
@pytest.mark.parametrize("tail", [0.9, 0.05, 1e-6, 1e-30, 1e-250])
def test_chi_square_quantiles_match_scipy(tail, degrees):
    assert upper_quantile(tail, degrees) == pytest.approx(stats.chi2.isf(tail, degrees), rel=1e-9)


def test_the_independent_density_matches_scipy():
    mean, covariance, values = gaussian()
    values, stddev = with_gaps(values), np.sqrt(covariance.diagonal())
    wanted = np.nansum(stats.norm.logpdf(values, mean, stddev), axis=1)
    np.testing.assert_allclose(log_density(Independent(mean, stddev).distances(values)), wanted, rtol=1e-12)


def test_the_multivariate_density_and_its_marginals_match_scipy():
    mean, covariance, values = gaussian()
    distances, _ = Multivariate(mean, covariance).distances(with_gaps(values))
    for row, ours, degrees in zip(values, log_density(distances), distances.degrees, strict=True):
        has = ~np.isnan(row)
        assert ours == pytest.approx(
            stats.multivariate_normal.logpdf(row[has], mean[has], covariance[has][:, has])
        )
        assert degrees == has.sum()


def test_redundant_and_constant_features_add_nothing():
    random = np.random.default_rng(0)
    free = random.normal(size=(500, 3))
    values = np.column_stack([free, free[:, 0] + free[:, 1], np.full(500, 7.0)])
    plain = stats.multivariate_normal(free.mean(0), np.cov(free.T, ddof=0))
    fit = Multivariate(values.mean(0), np.cov(values.T, ddof=0))

    distances, _ = fit.distances(values)
    assert set(distances.degrees) == {3}
    wanted = 2 * (plain.logpdf(plain.mean) - plain.logpdf(free))
    np.testing.assert_allclose(distances.parts.sum(1), wanted, atol=1e-5)

    values[:, 3] = np.nan
    distances, _ = fit.distances(values)
    assert set(distances.degrees) == {3}
    np.testing.assert_allclose(log_density(distances), plain.logpdf(free), atol=1e-5)


def test_the_feature_that_breaks_a_relation_is_blamed_even_at_its_mean():
    covariance = np.full((4, 4), 0.99) + 0.01 * np.eye(4)
    distances, expected = Multivariate(np.zeros(4), covariance).distances(np.array([[2.0, 2, 0, 2]]))
    parts = distances.parts
    assert parts.argmax() == 2
    assert expected[0, 2] == pytest.approx(2, abs=0.05)
