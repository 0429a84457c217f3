"""Welford's running mean, variance and covariance, merged a block at a time (Chan, Golub and LeVeque)."""

import numpy as np

from agent.frame import Array, Singles
from agent.saved import per_feature

TINY = 1e-300  # Keeps 0 / 0 at 0.
FADED = 0.1  # With less weight than this, in samples, a feature counts as new again.


def clipped(values: Array | Singles, mean: Array, reach: Array) -> Array:
    """Within reach of the mean. Where either is NaN, so is the bound, which fmin and fmax make infinite."""
    return np.minimum(np.maximum(values, np.fmax(mean - reach, -np.inf)), np.fmin(mean + reach, np.inf))


class Moments:
    """Mean and variance (over m) of each feature. A missing value is left out of its own feature only."""

    # The first value seen. Sums are kept relative to it, so large levels cost no digits.
    origin: Array = per_feature("origin")
    count: Array = per_feature("count")
    weight: Array = per_feature("weight")
    offset: Array = per_feature("offset")
    scatter: Array = per_feature("scatter")
    _axes = 1

    def __init__(self, width: int, half_life_rows: float | None = None) -> None:
        self.keep = 0.5 ** (1 / half_life_rows) if half_life_rows else 1.0
        self.origin = np.full(width, np.nan)
        self.count = np.zeros(width)
        self.weight, self.offset, self.scatter = np.zeros((3, *[width] * self._axes))

    @staticmethod
    def _sums(row_weights: Array, ones: Array, values: Array) -> tuple[Array, Array, Array]:
        return row_weights @ ones, row_weights @ values, row_weights @ (values * values)

    @staticmethod
    def _own(sums: Array) -> Array:
        return sums

    def learn(self, values: Array) -> None:
        if not len(values):
            return
        present = ~np.isnan(values)
        if not self.count.all():
            first = values[present.argmax(0), np.arange(values.shape[1])]
            self.origin = np.where(self.count > 0, self.origin, first)
        ones, centre = present.astype(float), self._own(self.offset)
        centred = values - self.origin - centre
        centred[~present] = 0
        row_weights = self.keep ** np.arange(len(values) - 1, -1, -1.0)
        weight, total, products = self._sums(row_weights, ones, centred)
        mean = total / (weight + TINY)
        scatter = products - mean.T * total

        decay = self.keep ** len(values)
        old_weight = self.weight * decay
        self.weight = old_weight + weight
        share = weight / (self.weight + TINY)
        delta = (mean.T + centre).T - self.offset
        self.offset = self.offset + delta * share
        self.scatter = self.scatter * decay + scatter + delta * delta.T * old_weight * share
        count = np.ones(len(values)) @ ones
        self.count = np.where(self._own(self.weight) < FADED, np.minimum(self.count, 1), self.count + count)

    @property
    def mean(self) -> Array:
        """NaN for a feature that was never seen."""
        return self.origin + self._own(self.offset)

    @property
    def variance(self) -> Array:
        variance = np.maximum(self._own(self.scatter), 0) / (self._own(self.weight) + TINY)
        return np.where(self.count > 0, variance, np.nan)

    @property
    def stddev(self) -> Array:
        return np.sqrt(self.variance)


class Comoments(Moments):
    """Also the covariance of each pair of features, over the rows that have both."""

    weight: Array = per_feature("weight", axes=2)
    offset: Array = per_feature("offset", axes=2)
    scatter: Array = per_feature("scatter", axes=2)
    _axes = 2

    @staticmethod
    def _sums(row_weights: Array, ones: Array, values: Array) -> tuple[Array, Array, Array]:
        weighted = values.T * row_weights
        if (ones == ones[0]).all():  # No gaps, or the same in every row, so one product will do.
            weight = row_weights.sum() * ones[0]
            return np.outer(weight, ones[0]), np.outer(weighted.sum(1), ones[0]), weighted @ values
        return (ones.T * row_weights) @ ones, weighted @ ones, weighted @ values

    @staticmethod
    def _own(sums: Array) -> Array:
        return sums.diagonal()

    @property
    def covariance(self) -> Array:
        """0 for a pair that was never seen together."""
        return self.scatter / (self.weight + TINY)

    @property
    def joint_covariance(self) -> Array:
        """Pairs measured on different rows can contradict each other. This never does.

        It has the same variances, and the correlations that would be if each gap held its feature's mean.
        """
        apart = self.offset - self.offset.diagonal()[:, None]
        root_weight = np.sqrt(self.weight.diagonal()) + TINY**0.5
        return (self.scatter + self.weight * apart * apart.T) / root_weight / root_weight[:, None]
