import numpy as np
import pytest

from agent.stats.moments import Comoments, Moments


def correlated(level, spread, missing=0.0, rows=3000):
    random = np.random.default_rng(0)
    values = level + spread * random.normal(size=(rows, 4)) @ random.normal(size=(4, 4))
    return np.where(random.random(values.shape) < missing, np.nan, values)


def learned(kind, values, block, half_life=None):
    moments = kind(values.shape[1], half_life)
    for start in range(0, len(values), block):
        moments.learn(values[start : start + block])
    return moments


@pytest.mark.parametrize("block", [1, 7, 3000])
@pytest.mark.parametrize("half_life", [None, 200])
@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize(("level", "spread"), [(0, 1), (1e12, 1e3), (1e-9, 1e-12)])
def test_moments_agree_with_numpy(level, spread, missing, half_life, block):
    values = correlated(level, spread, missing)
    weights = 0.5 ** (np.arange(len(values))[::-1] / (half_life or np.inf))
    means, covariance = np.empty(4), np.empty((4, 4))
    for i, j in np.ndindex(4, 4):
        both = ~np.isnan(values[:, i] + values[:, j])
        covariance[i, j] = np.cov(values[both][:, [i, j]].T - level, aweights=weights[both], ddof=0)[0, 1]
        if i == j:
            means[i] = level + np.average(values[both, i] - level, weights=weights[both])
    sigma = np.sqrt(covariance.diagonal())

    alone, together = (learned(kind, values, block, half_life) for kind in (Moments, Comoments))
    for moments in (alone, together):
        assert (np.abs(moments.mean - means) <= 1e-9 * sigma + np.spacing(level)).all()
        assert (np.abs(moments.variance - sigma**2) <= 1e-9 * sigma**2).all()
        assert (moments.count == (~np.isnan(values)).sum(0)).all()
    assert (np.abs(together.covariance - covariance) <= 1e-9 * np.outer(sigma, sigma)).all()


@pytest.mark.parametrize("kind", [Moments, Comoments])
def test_a_feature_never_seen_has_no_estimates_and_a_constant_no_variance(kind):
    moments = learned(kind, np.tile([np.nan, 0.1], (500, 1)), 7, half_life=50)
    np.testing.assert_array_equal(moments.mean, [np.nan, 0.1])
    np.testing.assert_array_equal(moments.variance, [np.nan, 0])


def test_a_feature_that_was_away_for_many_half_lives_counts_as_new():
    values = correlated(0, 1, rows=400)
    values[100:-2, 0] = np.nan
    assert learned(Moments, values, 1, half_life=10).count.tolist() == [3, 400, 400, 400]


def test_the_joint_covariance_has_the_correlations_of_gaps_filled_with_the_mean():
    values = correlated(0, 1)
    values[values[:, 1] < 1, 0] = values[::3, 2] = np.nan
    stddev, filled = np.nanstd(values, axis=0), np.nan_to_num(values - np.nanmean(values, axis=0))
    wanted = np.corrcoef(filled.T) * np.outer(stddev, stddev)
    np.testing.assert_allclose(learned(Comoments, values, 7).joint_covariance, wanted, rtol=1e-9)
