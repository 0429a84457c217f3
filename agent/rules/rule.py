"""What every rule is given, and what it gives back."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from agent.frame import Array, Samples
from agent.learning.context import Context
from agent.schema import Duration, NonNegative


@dataclass(frozen=True, slots=True)
class Evidence:
    """Above 1 is a breach. NaN means that the rule cannot judge that row or feature."""

    score: Array  # n
    feature_scores: Array  # n × d; for a rule that judges rows as a whole, each feature's share of the score.
    log_density: Array | None = None
    log_epsilon: Array | None = None

    def __getitem__(self, rows: slice) -> Evidence:
        densities = [None if part is None else part[rows] for part in (self.log_density, self.log_epsilon)]
        return Evidence(self.score[rows], self.feature_scores[rows], *densities)

    @classmethod
    def of_features(cls, feature_scores: Array) -> Evidence:
        return cls(np.fmax.reduce(feature_scores, axis=1), feature_scores)


class Rule(Protocol):
    """Each row is scored once, in order; some rows later, unless frozen, it is learned."""

    judges_each_feature: ClassVar[bool]

    def score(self, samples: Samples) -> Evidence: ...

    def learn(self, local_times: Array, values: Array) -> None: ...


@dataclass(frozen=True)
class RuleSettings:
    """The keys that all rules have."""

    learns_averages: ClassVar[bool] = False  # Once mature they hardly move, so its runs may be long.
    enabled: bool = True
    sustain: Duration = 15  # 0 flags every breach.
    verdict_weight: NonNegative = 0  # While the flag is up, the score times this counts in the verdict.

    def build(self, context: Context) -> Rule:
        raise NotImplementedError
