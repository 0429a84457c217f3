"""p(x) = ∏ p(xⱼ; μⱼ, σⱼ²) < ε."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from agent.frame import Array, Samples
from agent.learning.context import Context
from agent.rules.baseline import Baseline
from agent.rules.density import DensitySettings, density_evidence
from agent.rules.rule import Evidence, Rule
from agent.saved import nested


@dataclass(frozen=True)
class GaussianSettings(DensitySettings):
    def build(self, context: Context) -> Rule:
        return Gaussian(self, context)


class Gaussian:
    """Catches several features that are each somewhat off. Misses broken relations between them. O(d)."""

    judges_each_feature: ClassVar[bool] = False

    baseline: Baseline = nested("baseline")

    def __init__(self, settings: GaussianSettings, context: Context) -> None:
        self.settings, self.baseline = settings, Baseline(context)

    def score(self, samples: Samples) -> Evidence:
        fit = self.baseline.fit
        ready = np.logical_or.reduce(np.isfinite(samples.values - fit.mean), axis=1)
        return density_evidence(
            self.settings, fit.distances(samples.values), samples.matters(fit.mean), ready
        )

    def learn(self, local_times: Array, values: Array) -> None:
        self.baseline.learn(values)
