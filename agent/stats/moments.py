"""Welford's running mean, variance and covariance, merged a block at a time (Chan, Golub and LeVeque)."""

import numpy as np

from agent.frame import Array
from agent.memory import Learner, PerFeature, PerPair

TINY = 1e-300  # Keeps 0 / 0 at 0.
FADED = 0.1  # With less weight than this, in samples, a feature counts as new again.


class Moments(Learner):
    """Mean and variance (over m) of each feature. A missing value is left out of its own feature only."""

    origin: PerFeature  # The first value seen. Sums are kept relative to it, so large levels cost no digits.
    count: PerFeature
    weight: PerFeature
    offset: PerFeature
    scatter: PerFeature
    _axes = 1

    def __init__(self, width: int, half_life_rows: float | None = None) -> None:
        self.keep = 0.5 ** (1 / half_life_rows) if half_life_rows else 1.0
        self.origin = np.full(width, np.nan)
        self.count = np.zeros(width)
        self.weight, self.offset, self.scatter = np.zeros((3, *[width] * self._axes))

    @staticmethod
    def _sum_of_products(left: Array, right: Array) -> Array:
        return np.vecdot(left, right, axis=0)  # type: ignore[no-any-return]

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
        ones, count = present.astype(float), present.sum(0)
        shifted = np.where(present, values - self.origin, 0)
        centre = shifted.sum(0) / np.maximum(count, 1)
        centred = (shifted - centre) * ones

        row_weights = self.keep ** np.arange(len(values) - 1, -1, -1.0)[:, None]
        weighted = centred * row_weights
        weight = self._sum_of_products(ones * row_weights, ones)
        mean = self._sum_of_products(weighted, ones) / (weight + TINY)
        scatter = self._sum_of_products(weighted, centred) - mean * mean.T * weight

        decay = self.keep ** len(values)
        old_weight = self.weight * decay
        self.weight = old_weight + weight
        share = weight / (self.weight + TINY)
        delta = (mean.T + centre).T - self.offset
        self.offset = self.offset + delta * share
        self.scatter = self.scatter * decay + scatter + delta * delta.T * old_weight * share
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

    weight: PerPair
    offset: PerPair
    scatter: PerPair
    _axes = 2

    @staticmethod
    def _sum_of_products(left: Array, right: Array) -> Array:
        return left.T @ right

    @staticmethod
    def _own(sums: Array) -> Array:
        return sums.diagonal()

    @property
    def covariance(self) -> Array:
        """0 for a pair that was never seen together."""
        return self.scatter / (self.weight + TINY)
