"""A Gaussian for each feature, worked out once for each refresh."""

import numpy as np

from agent.frame import Array
from agent.learning.context import Context
from agent.saved import nested
from agent.stats.gaussian import Independent
from agent.stats.moments import Moments


class Baseline:
    moments: Moments = nested("moments")

    def __init__(self, context: Context) -> None:
        self.context, self.moments = context, Moments(context.width, context.half_life_rows)
        self._fit: Independent | None = None

    @property
    def fit(self) -> Independent:
        """Its mean is NaN for the features that are not judged, or still warming up."""
        if self._fit is None:
            mean = np.where(self.context.judged, self.context.warm_mean(self.moments), np.nan)
            self._fit = Independent(mean, self.moments.stddev)
        return self._fit

    def learn(self, values: Array) -> None:
        self.moments.learn(self.context.to_learn(self.moments, values))
        self._fit = None
