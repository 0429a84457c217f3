"""Gaussians fitted to the bulk of the rows, so that a few wild ones can neither shift nor widen them."""

import numpy as np

from agent.frame import Array, Counts
from agent.stats.chi_square import upper_quantile
from agent.stats.gaussian import Multivariate
from agent.stats.windows import median

QUARTILE = 0.6745  # Of the standard normal distribution.
BULK = 0.75
MAX_STEPS = 10
ORDINARY_TAIL = 1e-3
FEW_ROWS = 5


def centre_and_spread(values: Array) -> tuple[Array, Array]:
    """Each column's median, and σ from the median absolute deviation."""
    centre = median(values)
    return centre, median(np.abs(values - centre)) / QUARTILE


def mean_and_covariance(values: Array, floor: Array) -> tuple[Array, Array]:
    """The reweighted minimum covariance determinant estimate, by Rousseeuw and Van Driessen's C-steps.

    No value may be missing. `floor`² is added to each variance, which keeps any direction from collapsing.
    """

    def fit(rows: Counts) -> tuple[Array, Array]:
        mean = values[rows].mean(0)
        centred = values[rows] - mean
        return mean, centred.T @ centred / len(rows) + np.diag(floor**2)

    centre, spread = centre_and_spread(values)
    scale = np.maximum(spread, floor)
    squared = _along_principal_axes((values - centre) / scale, floor / scale)
    bulk = np.empty(0, np.int64)
    for _ in range(MAX_STEPS):
        previous, bulk = bulk, np.sort(squared.argsort()[: int(BULK * len(values))])
        if np.array_equal(previous, bulk):
            break
        gaussian = Multivariate(*fit(bulk))
        z = gaussian.alone.standardize(values)
        squared = np.vecdot(z @ gaussian.precision, z)
    return fit(np.flatnonzero(squared <= fence(squared, ORDINARY_TAIL)))


def _along_principal_axes(z: Array, floor: Array) -> Array:
    """First squared distances, from the median and its deviation along each axis.

    Rows that break a correlation look ordinary column by column, but they make an axis of their own.
    """
    bounded = np.tanh(z)
    axes = np.linalg.eigh(bounded.T @ bounded)[1]
    centre, spread = centre_and_spread(projected := z @ axes)
    return ((projected - centre) ** 2 / (spread**2 + floor**2 @ axes**2)).sum(1)


def fence(squared: Array, tail: float) -> float:
    """The squared distance that a share `tail` of such rows would exceed, judged by the rows' own quartiles.

    The cube root of a sum of squares is close to normal, however its terms correlate (Wilson and Hilferty).
    """
    middle, upper = np.quantile(np.cbrt(squared), [0.5, BULK])
    sigmas = upper_quantile(2 * tail, 1) ** 0.5
    return float(middle + (upper - middle) / QUARTILE * sigmas) ** 3 * (1 + 1e-9)  # Ties stay inside.


def tail_factor(parts: Array, tail: float) -> float:
    """The factor on the variance that makes a Gaussian's tail as long as that of these squared deviations."""
    squared = parts.sum(1)
    ordinary = squared[squared <= fence(squared, ORDINARY_TAIL)]  # Many outliers would shift the quartiles.
    return max(1, fence(ordinary, tail) / upper_quantile(tail, parts.shape[1] or 1))


def doubt_factor(rows: Counts) -> Array:
    """The factor on a variance estimated from so few rows, as Student's t is wider than a normal."""
    return (1 + FEW_ROWS / rows) ** 2
