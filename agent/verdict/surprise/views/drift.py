"""The distance from the week's usual level, as far as it was covered steadily."""

from collections.abc import Iterator

import numpy as np

from agent.frame import Array, Mask, Singles, singles
from agent.saved import nested, not_saved, per_feature, step_free
from agent.stats.windows import windows
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.levels import LATELY_HOURS, Beats, Block
from agent.verdict.surprise.spread import Spread
from agent.verdict.surprise.views.view import Ahead, BeatView, Measures

WEEK_HOURS, DAY_HOURS = 168, 24
LEGS, LEG_HOURS = 3, 6  # A creep goes the same way in each of these stretches; a step or a spike does not.
UNEVENNESS = 1.5  # How much the slowest stretch may lag the average.
QUANTILES = np.array([[0.05], [0.5], [0.95]])
CENTRAL_SIGMAS = 3.3  # The width of a Gaussian's central 90%.


class Week:
    """A spread that comes from the hourly levels until a day ago, so that a creep does not widen it."""

    levels: Singles = per_feature("levels")  # Hour × d, oldest first.
    usual: Array = per_feature("usual")
    stddev: Array = per_feature("stddev")
    creep: Array = per_feature("creep")  # The steady part of the distance from `usual`.

    def __init__(self, width: int, is_frozen: bool) -> None:
        self.is_frozen, self.levels = is_frozen, np.full((WEEK_HOURS, width), np.nan, np.float32)
        self.usual, self.stddev, self.creep = np.full((3, width), np.nan)
        self._coming_stddevs: Iterator[Array] = iter(())  # One for each end of a run in the block.

    def end_run(self) -> None:
        self.stddev = next(self._coming_stddevs, self.stddev)

    def advance(self, block: Block) -> Array:
        """`usual` and `creep` before the block's hours and after each: 2 × hours × d."""
        before = np.array([self.usual, self.stddev, self.creep])[:, None]
        if not len(block.hours):
            return before[::2]
        levels = np.concatenate([self.levels[1:], singles(block.hours)])
        weeks = windows(levels.astype(float), WEEK_HOURS)
        after = before.repeat(len(block.hours), axis=1)
        if not self.is_frozen:
            after[:2] = _usual_and_stddev(windows(levels, WEEK_HOURS)[:-DAY_HOURS])
        marks, away = weeks[-1 - LEGS * LEG_HOURS :: LEG_HOURS], weeks[-1] - after[0]
        steady = ((marks[1:] - marks[:-1]) * np.sign(away)).min(0) * (LEGS * UNEVENNESS)
        after[2] = np.minimum(np.maximum(steady, 0), np.abs(away))

        by_hour = np.concatenate([before, after], axis=1)
        self.levels, self.usual, self.creep = levels[-WEEK_HOURS:], after[0, -1], after[2, -1]
        self._coming_stddevs = (by_hour[1, end.hours] for end in block.run_ends)
        return by_hour[::2]


def _usual_and_stddev(levels: Array) -> tuple[Array, Array]:
    """Along the first axis."""
    ordered = levels.reshape(len(levels), -1).T.copy()
    ordered.sort()
    count = np.add.reduce(ordered == ordered, axis=1)
    quantiles = ordered[np.arange(len(count)), (QUANTILES * (count - 1)).astype(int)]
    low, usual, high = quantiles.astype(float).reshape(-1, *levels.shape[1:])
    return usual, np.where(count.reshape(usual.shape) >= DAY_HOURS, (high - low) / CENTRAL_SIGMAS, np.nan)


class Drift(BeatView):
    """Catches a slow leak, from a host's third day. Misses a step, which the other views have seen."""

    name = "drift"
    reach_sigmas = 6
    sets_anchor = True  # The expected level has crept along.

    week: Week = step_free(nested("week"))
    spread: Spread = not_saved()  # The week stands in for it.

    def __init__(self, context: VerdictContext) -> None:
        super().__init__(context)
        self.week = Week(context.width, context.learning.frozen)
        self._by_hour = np.empty((2, 0, context.width))  # Of the block that is being measured.

    def measure(self, block: Block) -> Measures | Array:
        if block.beats or len(block.hours):
            self._by_hour = self.week.advance(block)
        return super().measure(block)

    def measure_beats(self, beats: Beats) -> Measures:
        usual, creep = self._by_hour.take(beats.hours_done, axis=1)
        return beats.level, usual, np.minimum(np.maximum(beats.level - usual, -creep), creep)

    def reach(self, sigma: Array) -> Array:
        return super().reach(self.week.stddev)

    def learn(self, sizes: Array, in_incident: Mask) -> None:
        self.week.end_run()

    def accept(self, features: Mask, ahead: Ahead) -> None:
        """Take their present level as the start of their history. No creep can show in it within a block."""
        # `usual` and `stddev` follow as the next hour ends. Until then, without a creep, nothing deviates.
        self.week.levels[: -LATELY_HOURS - ahead.hours, features] = self.week.creep[features] = np.nan
        _, _, deviation = self.held
        deviation[:, features] = ahead.deviation[:, features] = np.nan
