"""A sample breaks a record if it lies beyond all that is remembered, in any of three aspects."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from agent.frame import Array, Counts, Samples
from agent.learning.context import Context
from agent.rules.rule import Evidence, Rule, RuleSettings
from agent.saved import nested, per_feature, shared
from agent.schema import DAY, HOUR, WEEK, NonNegative, PositiveDuration, Range
from agent.stats.gaussian import nonzero
from agent.stats.windows import median

ASPECTS = VALUE, LEVEL, MISFIT = range(3)
# Each median spans at least this long and this many samples.
LEVEL_WINDOW, MISFIT_WINDOW = (HOUR, 12), (4 * HOUR, 48)
MAX_MEDIAN_SAMPLES = 64
PAST_DAYS, MAX_SLOTS_A_DAY = 7, 288
GENERATIONS = 14  # Records expire in this many batches over the memory.


@dataclass(frozen=True)
class RecordSettings(RuleSettings):
    enabled: bool = False
    margin: NonNegative = 0.05  # By how much a record must fall, as a share of the remembered range.
    memory: PositiveDuration = 3 * WEEK
    # One sample in n is a record by chance, so at a coarse step the memory stretches to hold this many.
    memory_samples: Annotated[int, Range(1, 10**9)] = 4000

    def build(self, context: Context) -> Rule:
        return Record(self, context)


class RunningMedian:
    """NaN while over half its window is missing. A long window is thinned, so any step costs the same."""

    rows_seen: int = shared("rows_seen")
    kept: Array = per_feature("kept")

    def __init__(self, context: Context, seconds: float, min_samples: int) -> None:
        rows = max(context.rows(seconds), min_samples)
        self.stride = math.ceil(rows / MAX_MEDIAN_SAMPLES)
        self.rows_seen, self.kept = 0, np.full((rows // self.stride, context.width), np.nan)

    def advance(self, values: Array) -> Array:
        """For each row, the median of the window that ends with it."""
        size = len(self.kept)
        taken = (self.rows_seen + np.arange(len(values))) % self.stride == 0
        history = np.concatenate([self.kept, values[taken]])
        self.rows_seen, self.kept = self.rows_seen + len(values), history[-size:]
        windows = history[np.arange(size)[:, None] + np.arange(taken.sum() + 1)]
        latest: Counts = taken.cumsum()
        return median(windows, math.ceil(size / 2))[latest]


class PastDays:
    """What a series showed at each local time of day, on each of the last seven days."""

    days: Array = per_feature("days")  # Day × slot × d: a ring, with one more day for today.

    def __init__(self, context: Context) -> None:
        self.slots = min(context.rows(DAY), MAX_SLOTS_A_DAY)
        self.days = np.full((PAST_DAYS + 1, self.slots, context.width), np.nan)

    def at(self, local_times: Array) -> Array:
        """Day × n × d."""
        today, slots = self._places(local_times)
        earlier: Counts = today - np.arange(1, PAST_DAYS + 1)[:, None]
        return self.days[earlier, slots]

    def learn(self, local_times: Array, values: Array) -> None:
        self.days[self._places(local_times)] = values

    def _places(self, local_times: Array) -> tuple[Counts, Counts]:
        days, slots = np.divmod((local_times * self.slots // DAY).astype(np.int64), self.slots)
        return days % len(self.days), slots


class Extremes:
    """Each aspect's lowest and highest over about the last `rows` rows, and how many values they cover."""

    newest_rows: int = shared("newest_rows")
    lows: Array = per_feature("lows")  # Generation × aspect × d, newest first.
    highs: Array = per_feature("highs")
    counts: Array = per_feature("counts")

    def __init__(self, width: int, rows: int) -> None:
        self.generation_rows, self.newest_rows = rows / GENERATIONS, 0
        self.lows, self.highs = np.full((2, GENERATIONS, len(ASPECTS), width), np.nan)
        self.counts = np.zeros_like(self.lows)

    def bounds(self, min_count: int) -> tuple[Array, Array]:
        known = self.counts.sum(0) >= min_count
        return np.fmin.reduce(self.lows), np.where(known, np.fmax.reduce(self.highs), np.nan)

    def learn(self, aspects: Array) -> None:
        if self.newest_rows >= self.generation_rows:
            for table, empty in ((self.lows, np.nan), (self.highs, np.nan), (self.counts, 0)):
                table[1:], table[0] = table[:-1], empty
            self.newest_rows = 0
        self.lows[0] = np.fmin(self.lows[0], np.fmin.reduce(aspects))
        self.highs[0] = np.fmax(self.highs[0], np.fmax.reduce(aspects))
        self.counts[0] += (aspects == aspects).sum(0)
        self.newest_rows += len(aspects)


class Record:
    """Catches what a series has not done for weeks, whatever its distribution. The aspects are:

    - value: the sample itself;
    - level: how far the last hour's median lies outside those of the past days at this time;
    - misfit: the median distance, over four hours, of samples from what is usual at their time of day.

    Misses a fault no worse than one that it remembers, and a slow creep. Among many features some record
    always falls, so it suits single series. O(d).
    """

    judges_each_feature: ClassVar[bool] = True

    unlearned_aspects: Array = per_feature("unlearned_views")
    unlearned_levels: Array = per_feature("unlearned_levels")
    level: RunningMedian = nested("level")
    misfit: RunningMedian = nested("misfit")
    past_values: PastDays = nested("past_values")
    past_levels: PastDays = nested("past_levels")
    extremes: Extremes = nested("extremes")

    def __init__(self, settings: RecordSettings, context: Context) -> None:
        self.margin, self.context = settings.margin, context
        self.level = RunningMedian(context, *LEVEL_WINDOW)
        self.misfit = RunningMedian(context, *MISFIT_WINDOW)
        self.past_values, self.past_levels = PastDays(context), PastDays(context)
        self.extremes = Extremes(context.width, max(context.rows(settings.memory), settings.memory_samples))
        self.unlearned_aspects = np.empty((0, len(ASPECTS), context.width))
        self.unlearned_levels = np.empty((0, context.width))

    def score(self, samples: Samples) -> Evidence:
        values = samples.values
        levels, past_levels = self.level.advance(values), self.past_levels.at(samples.local_times)
        outside = levels - np.clip(levels, np.fmin.reduce(past_levels), np.fmax.reduce(past_levels))
        residuals = values - median(self.past_values.at(samples.local_times))
        misfits = self.misfit.advance(np.abs(residuals))
        aspects = np.stack([values, outside, misfits], axis=1)
        if not self.context.learning.frozen:
            self.unlearned_aspects = np.concatenate([self.unlearned_aspects, aspects])
            self.unlearned_levels = np.concatenate([self.unlearned_levels, levels])

        low, high = self.extremes.bounds(self.context.warmup_rows)
        low[MISFIT] = 0  # To fit better than ever is no fault.
        middle, reach = (low + high) / 2, (high - low) * (0.5 + self.margin)
        scores = np.abs(aspects - middle) / nonzero(reach, values[:, None])
        expected = middle[VALUE], values - outside, values - misfits * np.sign(residuals)
        scores *= np.stack([samples.matters(each) for each in expected], axis=1)
        return Evidence.of_features(np.where(values == values, np.fmax.reduce(scores, axis=1), np.nan))

    def learn(self, local_times: Array, values: Array) -> None:
        # Rows that were waiting when learning was frozen never come.
        aspects, levels = self.unlearned_aspects[-len(values) :], self.unlearned_levels[-len(values) :]
        # A sample that was withheld or replaced since it was scored sets no record in any aspect.
        kept = values == aspects[:, VALUE]
        self.extremes.learn(np.where(kept[:, None], aspects, np.nan))
        self.past_values.learn(local_times, values)
        self.past_levels.learn(local_times, np.where(kept, levels, np.nan))
        self.unlearned_aspects, self.unlearned_levels = self.unlearned_aspects[:0], self.unlearned_levels[:0]
