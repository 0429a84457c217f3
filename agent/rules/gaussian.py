"""p(x) = ∏ p(xⱼ; μⱼ, σⱼ²) < ε."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from agent.frame import Array, Samples
from agent.memory import Learner
from agent.rules.density import DensitySettings, density_evidence
from agent.rules.rule import Context, Evidence, Rule
from agent.stats.gaussian import independent
from agent.stats.moments import Moments


@dataclass(frozen=True)
class GaussianSettings(DensitySettings):
    def build(self, context: Context) -> Rule:
        return Gaussian(self, context)


class Gaussian(Learner):
    """Catches several features that are each somewhat off. Misses broken relations between them. O(d)."""

    judges_each_feature: ClassVar[bool] = False

    def __init__(self, settings: GaussianSettings, context: Context) -> None:
        self.settings, self.context = settings, context
        self.moments = Moments(context.width, context.half_life_rows)

    def score(self, samples: Samples) -> Evidence:
        mean = np.where(self.context.judged, self.context.warm_mean(self.moments), np.nan)
        distances = independent(samples.values, mean, self.moments.stddev)
        ready = ~np.isnan(samples.values - mean).all(1)
        return density_evidence(self.settings, distances, samples.matters(mean), ready)

    def learn(self, local_times: Array, values: Array) -> None:
        self.moments.learn(values)
