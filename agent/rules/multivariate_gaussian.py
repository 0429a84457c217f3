"""p(x; μ, Σ) < ε."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from agent.frame import Array, Samples
from agent.learning.context import Context
from agent.rules.density import DensitySettings, density_evidence
from agent.rules.rule import Evidence, Rule
from agent.saved import nested
from agent.stats.gaussian import Multivariate
from agent.stats.moments import Comoments

SAMPLES_PER_FEATURE = 10
ORDINARY_SIGMAS = 4


@dataclass(frozen=True)
class MultivariateGaussianSettings(DensitySettings):
    def build(self, context: Context) -> Rule:
        return MultivariateGaussian(self, context)


class MultivariateGaussian:
    """Catches a broken linear relation. Misses what lies between two normal modes.

    O(d²) a row and O(d³) a refresh. A row with missing values is judged by the others' marginal density.
    """

    judges_each_feature: ClassVar[bool] = False

    moments: Comoments = nested("moments")

    def __init__(self, settings: MultivariateGaussianSettings, context: Context) -> None:
        self.settings, self.context = settings, context
        self.moments = Comoments(context.width, context.half_life_rows)
        self._fit: Multivariate | None = None

    def score(self, samples: Samples) -> Evidence:
        fit = self._fit = self._fit or self._refit()
        mean, z = fit.alone.mean, fit.alone.standardize(samples.values)
        far, matters = np.abs(z) > ORDINARY_SIGMAS, samples.matters(mean)
        # A trivial change in a steady feature can be thousands of σ, and would drag the others' parts along.
        distances, expected = fit.distances(np.where(far & ~matters, np.nan, samples.values))
        matters = samples.matters(expected) | (matters & far)
        return density_evidence(self.settings, distances, matters, (z == z).any(1))

    def learn(self, local_times: Array, values: Array) -> None:
        self.moments.learn(self.context.to_learn(self.moments, values))
        self._fit = None

    def _refit(self) -> Multivariate:
        count = self.moments.count * self.context.judged
        needed = max(self.context.warmup_rows, SAMPLES_PER_FEATURE * int(np.count_nonzero(count)))
        mean = np.where(count >= needed, self.moments.mean, np.nan)
        return Multivariate(mean, self.moments.joint_covariance)
