"""|x − forecast| > kσ, where σ is the root mean square of past forecast errors."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from agent.frame import Array, Samples
from agent.memory import Learner, PerFeature
from agent.rules.rule import Context, Evidence, Rule, RuleSettings
from agent.rules.three_sigma import sigma_evidence
from agent.schema import DAY, MINUTE, InSeconds, Positive, PositiveDuration, Range
from agent.stats.moments import Moments
from agent.stats.smoothers import MAX_SEASON_SLOTS, Cumulative, Exponential, Smoother, Window

MAX_WINDOW_ROWS = 86400


@dataclass(frozen=True)
class MovingAverageSettings(RuleSettings):
    kind: Literal["simple", "cumulative", "weighted", "exponential", "holt", "holt_winters"] = "simple"
    k: Positive = 3
    window: Annotated[float, InSeconds, Range(1, 30 * DAY)] = 5 * MINUTE
    trend_window: PositiveDuration = 60 * MINUTE
    season: PositiveDuration = DAY
    season_window: PositiveDuration = 7 * DAY

    def build(self, context: Context) -> Rule:
        return MovingAverage(self, context)


def _smoother(settings: MovingAverageSettings, context: Context) -> Smoother:
    def gain(seconds: float) -> float:
        return 2 / (context.rows(seconds) + 1)

    slots = min(context.rows(settings.season), MAX_SEASON_SLOTS)
    alpha, beta, gamma = (
        gain(settings.window),
        gain(settings.trend_window),
        gain(settings.season_window / slots),
    )
    match settings.kind:
        case "simple" | "weighted":
            return Window(min(context.rows(settings.window), MAX_WINDOW_ROWS), settings.kind == "weighted")
        case "cumulative":
            return Cumulative()
        case "exponential":
            return Exponential(alpha)
        case "holt":
            return Exponential(alpha, beta)
        case "holt_winters":
            return Exponential(alpha, beta, (1 - alpha) * gamma, settings.season, slots)


class Average(Learner):
    settled: PerFeature  # After the rows that were learned.
    current: PerFeature  # After the rows that were scored, so that a forecast never lags a refresh behind.

    def __init__(self, context: Context) -> None:
        self.settled = self.current = np.empty((0, context.width))
        self.errors = Moments(context.width, context.half_life_rows)


class MovingAverage(Learner):
    """Catches a sudden change. Follows a slow one, and forgets a lasting one within its window. O(d)."""

    judges_each_feature: ClassVar[bool] = True

    def __init__(self, settings: MovingAverageSettings, context: Context) -> None:
        self.k, self.context = settings.k, context
        self.smoother = _smoother(settings, context)
        # Saved under the kind's name, so that another kind starts afresh.
        self.kind, self.averages = settings.kind, {settings.kind: Average(context)}

    def score(self, samples: Samples) -> Evidence:
        average = self.averages[self.kind]
        forecasts, average.current = self.smoother.advance(
            average.current, samples.local_times, samples.values
        )
        stddev = np.hypot(self.context.warm_mean(average.errors), average.errors.stddev)
        return sigma_evidence(samples, forecasts, stddev, self.k)

    def learn(self, local_times: Array, values: Array) -> None:
        average = self.averages[self.kind]
        forecasts, average.settled = self.smoother.advance(average.settled, local_times, values)
        average.current = average.settled
        average.errors.learn(values - forecasts)
