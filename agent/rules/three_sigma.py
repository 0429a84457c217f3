"""|x − μ| > kσ."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from agent.frame import Array, Samples
from agent.learning.context import Context
from agent.rules.baseline import Baseline
from agent.rules.rule import Evidence, Rule, RuleSettings
from agent.saved import nested
from agent.schema import Positive


@dataclass(frozen=True)
class ThreeSigmaSettings(RuleSettings):
    learns_averages: ClassVar[bool] = True
    k: Positive = 3

    def build(self, context: Context) -> Rule:
        return ThreeSigma(self, context)


class ThreeSigma:
    """Catches one feature far from its mean. Misses broken relations, and cries wolf on heavy tails. O(d)."""

    judges_each_feature: ClassVar[bool] = True

    baseline: Baseline = nested("baseline")

    def __init__(self, settings: ThreeSigmaSettings, context: Context) -> None:
        self.k, self.baseline = settings.k, Baseline(context)

    def score(self, samples: Samples) -> Evidence:
        fit = self.baseline.fit
        return sigma_evidence(samples, fit.mean, fit.spread, self.k)

    def learn(self, local_times: Array, values: Array) -> None:
        self.baseline.learn(values)


def sigma_evidence(samples: Samples, expected: Array, spread: Array, k: float) -> Evidence:
    scores = np.abs(samples.values - expected) / (k * spread)
    return Evidence.of_features(scores * samples.matters(expected))
