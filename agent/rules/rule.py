"""What every rule is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol

import numpy as np

from agent.frame import Array, Mask, Samples, rows_in
from agent.schema import DAY, HOUR, MINUTE, Duration, NonNegative, PositiveDuration, Range
from agent.stats.moments import Moments

# Given a rule's name, a job that can be pickled, and where to deliver the job's result.
Fitter = Callable[[str, Callable[[], Any], Callable[[Any], None]], None]


def fit_now(rule: str, job: Callable[[], Any], deliver: Callable[[Any], None]) -> None:
    """The fitter for history. A live one delivers later, from any thread, or never."""
    deliver(job())


@dataclass(frozen=True)
class LearningSettings:
    half_life: PositiveDuration | None = 7 * DAY  # None never forgets.
    warmup: Duration = 5 * MINUTE
    min_samples: Annotated[int, Range(2, 10**9)] = 30
    refresh: Duration = 4 * HOUR  # The longest that baselines stay as they are; 0 learns after every sample.
    flagged: Literal["keep", "skip", "missing", "mean"] = "keep"
    frozen: bool = False


@dataclass(frozen=True)
class Context:
    step: float
    judged: Mask  # One for each feature.
    learning: LearningSettings
    fitter: Fitter = fit_now

    @property
    def width(self) -> int:
        return len(self.judged)

    @property
    def half_life_rows(self) -> float | None:
        return self.learning.half_life and self.learning.half_life / self.step

    @property
    def warmup_rows(self) -> int:
        return max(self.learning.min_samples, self.rows(self.learning.warmup))

    def rows(self, seconds: float) -> int:
        return rows_in(seconds, self.step)

    def warm_mean(self, moments: Moments) -> Array:
        """The mean of each feature that is past its warm-up, and NaN for the others."""
        return np.where(moments.count >= self.warmup_rows, moments.mean, np.nan)


@dataclass(frozen=True, slots=True)
class Evidence:
    """Above 1 is a breach. NaN means that the rule cannot judge that row or feature."""

    score: Array  # n
    feature_scores: Array  # n × d; for a rule that judges rows as a whole, each feature's share of the score.
    log_density: Array | None = None
    log_epsilon: Array | None = None

    def __getitem__(self, rows: slice) -> "Evidence":
        densities = [None if part is None else part[rows] for part in (self.log_density, self.log_epsilon)]
        return Evidence(self.score[rows], self.feature_scores[rows], *densities)

    @classmethod
    def of_features(cls, feature_scores: Array) -> "Evidence":
        return cls(np.fmax.reduce(feature_scores, axis=1), feature_scores)


class Rule(Protocol):
    """Also a `Learner`. Each row is scored once, in order; some rows later, unless frozen, it is learned."""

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
