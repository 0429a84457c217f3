"""|x − forecast| > kσ, where σ is the root mean square of past forecast errors."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from agent.frame import Array, Samples, appended
from agent.learning.context import Context
from agent.rules.baseline import Baseline
from agent.rules.rule import Evidence, Rule, RuleSettings
from agent.rules.three_sigma import sigma_evidence
from agent.saved import nested, parts, per_feature, shared
from agent.schema import DAY, MINUTE, InSeconds, Positive, PositiveDuration, Range
from agent.stats.gaussian import nonzero
from agent.stats.smoothers import MAX_SEASON_SLOTS, Cumulative, Exponential, Smoother, Window

MAX_WINDOW_ROWS = 86400
DEFAULT_WINDOW, DEFAULT_WINDOW_ROWS = 5 * MINUTE, 20  # Whichever is longer.
# The default trend window, in windows. Holt-Winters confuses a quick trend with its season, and diverges.
TREND_WINDOWS, SEASONAL_TREND_WINDOWS = 12, 1000


@dataclass(frozen=True)
class MovingAverageSettings(RuleSettings):
    learns_averages: ClassVar[bool] = True
    kind: Literal["simple", "cumulative", "weighted", "exponential", "holt", "holt_winters"] = "simple"
    k: Positive = 3
    window: Annotated[float, InSeconds, Range(1, 30 * DAY)] | None = None
    trend_window: PositiveDuration | None = None
    season: PositiveDuration = DAY
    season_window: PositiveDuration = 7 * DAY

    def build(self, context: Context) -> Rule:
        return MovingAverage(self, context)


def _smoother(settings: MovingAverageSettings, context: Context) -> Smoother:
    def gain(seconds: float) -> float:
        return 2 / (context.rows(seconds) + 1)

    window = settings.window or max(DEFAULT_WINDOW, DEFAULT_WINDOW_ROWS * context.step)
    windows = SEASONAL_TREND_WINDOWS if settings.kind == "holt_winters" else TREND_WINDOWS
    trend_window = settings.trend_window or windows * window
    slots = min(context.rows(settings.season), MAX_SEASON_SLOTS)
    alpha, beta, gamma = gain(window), gain(trend_window), gain(settings.season_window / slots)
    match settings.kind:
        case "simple" | "weighted":
            return Window(min(context.rows(window), MAX_WINDOW_ROWS), settings.kind == "weighted")
        case "cumulative":
            return Cumulative()
        case "exponential":
            return Exponential(alpha)
        case "holt":
            return Exponential(alpha, beta)
        case "holt_winters":
            return Exponential(alpha, beta, (1 - alpha) * gamma, settings.season, slots)


class Average:
    """Forecasts follow the rows as scored, and at a refresh go back to follow them as learned."""

    settled: Array = per_feature("settled")
    # The rows since. To save them takes less room than a second state.
    scored: Array = per_feature("scored")
    scored_times: Array = shared("scored_times")
    errors: Baseline = nested("errors")

    def __init__(self, smoother: Smoother, context: Context) -> None:
        self.smoother, self.frozen, self.errors = smoother, context.learning.frozen, Baseline(context)
        self.settled = self.scored = np.empty((0, context.width))
        self.scored_times = np.empty(0)
        self._current: Array | None = None
        self._forecasts = self.scored  # Of the scored rows, but for those from before a restart.

    def forecast(self, local_times: Array, values: Array) -> Array:
        if self._current is None:
            _, self._current = self.smoother.advance(self.settled, self.scored_times, self.scored)
        forecasts, self._current = self.smoother.advance(self._current, local_times, values)
        if self.frozen:
            self._settle(self._current)
        else:
            self.scored, self.scored_times = (
                appended(self.scored, values),
                appended(self.scored_times, local_times),
            )
            self._forecasts = appended(self._forecasts, forecasts)
        return forecasts

    def learn(self, local_times: Array, values: Array) -> None:
        forecasts, state = self._forecasts, self._current
        if state is None or len(forecasts) != len(values) or values.tobytes() != self.scored.tobytes():
            forecasts, state = self.smoother.advance(self.settled, local_times, values)
        self._settle(state)
        self.errors.learn(values - forecasts)

    def _settle(self, state: Array) -> None:
        self.settled = self._current = state
        self.scored, self.scored_times = self.scored[:0], self.scored_times[:0]
        self._forecasts = self.scored


class MovingAverage:
    """Catches a sudden change. Follows a slow one, and forgets a lasting one within its window. O(d)."""

    judges_each_feature: ClassVar[bool] = True

    averages: dict[str, Average] = parts("averages")

    def __init__(self, settings: MovingAverageSettings, context: Context) -> None:
        # Saved under this name, so that another kind or season starts afresh.
        self.k, self.name = settings.k, f"{settings.kind}-{settings.season:.0f}"
        self.averages = {self.name: Average(_smoother(settings, context), context)}

    def score(self, samples: Samples) -> Evidence:
        average = self.averages[self.name]
        forecasts, errors = average.forecast(samples.local_times, samples.values), average.errors.fit
        spread = nonzero(np.hypot(errors.mean, errors.spread), forecasts)
        return sigma_evidence(samples, forecasts, spread, self.k)

    def learn(self, local_times: Array, values: Array) -> None:
        self.averages[self.name].learn(local_times, values)
