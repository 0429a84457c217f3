"""One fit of a model: its scaling, its estimator and its threshold."""

import warnings
from collections.abc import Callable

import numpy as np

from agent.frame import Array, Mask, Samples
from agent.rules.rule import Evidence
from agent.stats.gaussian import Independent
from agent.stats.moments import Moments

# Takes scaled rows and gives one figure for each, or several; larger is stranger. It must survive pickling.
Measure = Callable[[Array], Array]

FURTHEST_SIGMAS = 1000  # Any change in a constant feature is this far.
SMALLEST_RANGE = 1e-6  # Between a usual figure and the threshold; less is rounding.


def held_out(rows: int) -> Mask:
    """A quarter, in eight stretches: single rows would have near twins among their neighbours in time."""
    return np.equal(np.arange(rows) * 32 // rows % 4, 1)


class Fitted:
    def __init__(
        self, train: Callable[[Array], Measure], sample: Array, columns: Mask, tail: float, margin: float
    ) -> None:
        self.columns, rows, unseen = columns, sample[:, columns], held_out(len(sample))
        moments = Moments(rows.shape[1])
        moments.learn(rows)
        self.scale = Independent(moments.mean, moments.stddev)
        scaled = np.nan_to_num(self._scaled(rows))
        self.seen = scaled[~unseen]
        # Duplicate rows and an early end to training are usual here, and the threshold allows for them.
        with warnings.catch_warnings(action="ignore"):
            self.measure = train(self.seen)
        self.usual, edge = np.quantile(self._figures(scaled[unseen]), [0.5, 1 - tail], axis=0)
        self.range = np.maximum(edge - self.usual, SMALLEST_RANGE) * margin

    def judge(self, samples: Samples) -> Evidence:
        """The score is 0 at the held-out rows' median figure, and 1 at the threshold."""
        z = self._scaled(samples.values[:, self.columns])
        ready = (z == z).any(1)
        score, shares = np.full(len(z), np.nan), np.zeros(samples.values.shape)
        if ready.any():
            score[ready] = self._score(np.nan_to_num(z[ready]))
        if (breaches := score > 1).any():
            # The nearest row that the model saw stands in for what is missing or does not matter.
            nearest, cells = self._nearest(z[breaches]), np.ix_(breaches, self.columns)
            expected = np.full(shares.shape, np.nan)
            expected[cells] = self.scale.mean + nearest * self.scale.spread
            counted = np.where(samples.matters(expected)[cells], z[breaches], nearest)
            parts = (counted - nearest) ** 2
            totals = parts.sum(1)
            if (changed := (counted != z[breaches]).any(1)).any():
                rows = np.flatnonzero(breaches)[changed]
                score[rows] = np.minimum(score[rows], self._score(counted[changed])) * (totals[changed] > 0)
            shares[cells] = parts / (totals[:, None] + 1e-300) * score[breaches, None]
        shares[~ready] = np.nan
        return Evidence(score, shares)

    def _scaled(self, values: Array) -> Array:
        return self.scale.standardize(values).clip(-FURTHEST_SIGMAS, FURTHEST_SIGMAS)

    def _figures(self, z: Array) -> Array:
        from sklearn import config_context

        with config_context(assume_finite=True, skip_parameter_validation=True):
            return self.measure(z).reshape(len(z), -1)

    def _score(self, z: Array) -> Array:
        return ((self._figures(z) - self.usual) / self.range).max(1, initial=0)

    def _nearest(self, z: Array) -> Array:
        """By the features that are present."""
        distances = (z == z) @ (self.seen**2).T - 2 * np.nan_to_num(z) @ self.seen.T
        return self.seen[distances.argmin(1)]
