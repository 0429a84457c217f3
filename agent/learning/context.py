"""What everything that learns is given: the step, the features that count, and the user's settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from agent.frame import Array, Mask, rows_in
from agent.schema import DAY, HOUR, MINUTE, Duration, PositiveDuration, Range
from agent.stats.moments import Moments, clipped

CLIP_SIGMAS = 30  # No healthy tail reaches this far, and a lasting change still widens it within a few runs.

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
    flagged: Literal["clip", "keep", "skip", "missing", "mean"] = "clip"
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

    def to_learn(self, moments: Moments, values: Array) -> Array:
        """With `flagged: clip`, held near the mean, so that one wild spike cannot hide faults for months."""
        if self.learning.flagged != "clip":
            return values
        mean, stddev = self.warm_mean(moments), moments.stddev
        return clipped(values, mean, np.where(stddev > 0, CLIP_SIGMAS * stddev, np.nan))
