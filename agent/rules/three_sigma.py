"""|x − μ| > kσ."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from agent.frame import Array, Samples
from agent.memory import Learner
from agent.rules.rule import Context, Evidence, Rule, RuleSettings
from agent.schema import Positive
from agent.stats.gaussian import nonzero
from agent.stats.moments import Moments


@dataclass(frozen=True)
class ThreeSigmaSettings(RuleSettings):
    k: Positive = 3

    def build(self, context: Context) -> Rule:
        return ThreeSigma(self, context)


class ThreeSigma(Learner):
    """Catches one feature far from its mean. Misses broken relations, and cries wolf on heavy tails. O(d)."""

    judges_each_feature: ClassVar[bool] = True

    def __init__(self, settings: ThreeSigmaSettings, context: Context) -> None:
        self.k, self.context = settings.k, context
        self.moments = Moments(context.width, context.half_life_rows)

    def score(self, samples: Samples) -> Evidence:
        return sigma_evidence(samples, self.context.warm_mean(self.moments), self.moments.stddev, self.k)

    def learn(self, local_times: Array, values: Array) -> None:
        self.moments.learn(values)


def sigma_evidence(samples: Samples, expected: Array, stddev: Array, k: float) -> Evidence:
    scores = np.abs(samples.values - expected) / (k * nonzero(stddev, expected))
    return Evidence.of_features(scores * samples.matters(expected))
