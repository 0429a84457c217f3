"""The distance from the week's usual level, as far as it was covered steadily."""

import numpy as np

from agent.frame import Array, Mask, Singles, singles
from agent.saved import nested, per_feature, step_free
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.levels import LATELY_HOURS, Beats
from agent.verdict.surprise.spread import Lesson
from agent.verdict.surprise.views.view import BeatView, Measures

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

    def sigma(self) -> Array:
        return self.stddev

    long_term_sigma = sigma

    def learn(self, lesson: Lesson) -> None:
        if not len(lesson.hours):
            return
        levels = np.concatenate([self.levels, lesson.hours])[-WEEK_HOURS:]
        self.levels, level = singles(levels), levels[-1]
        if not self.is_frozen:
            earlier = levels[:-DAY_HOURS].T.copy()
            earlier.sort()
            count = (earlier == earlier).sum(1)
            low, self.usual, high = earlier[np.arange(len(level)), (QUANTILES * (count - 1)).astype(int)]
            self.stddev = np.where(count >= DAY_HOURS, (high - low) / CENTRAL_SIGMAS, np.nan)
        marks, way = levels[-1 - LEGS * LEG_HOURS :: LEG_HOURS], np.sign(level - self.usual)
        steady = ((marks[1:] - marks[:-1]) * way).min(0) * (LEGS * UNEVENNESS)
        self.creep = np.minimum(np.maximum(steady, 0), np.abs(level - self.usual))


class Drift(BeatView):
    """Catches a slow leak, from a host's third day. Misses a step, which the other views have seen."""

    name = "drift"
    reach_sigmas = 6
    sets_anchor = True  # The expected level has crept along.

    spread: Week = step_free(nested("week"))

    def __init__(self, context: VerdictContext) -> None:
        super().__init__(context)
        self.spread = Week(context.width, context.learning.frozen)

    def measure_beats(self, beats: Beats) -> Measures:
        usual, creep = self.spread.usual[None].repeat(len(beats.level), axis=0), self.spread.creep
        return beats.level, usual, np.minimum(np.maximum(beats.level - usual, -creep), creep)

    def accept(self, features: Mask) -> None:
        """Take their present level as the start of their history."""
        self.spread.levels[:-LATELY_HOURS, features] = self.spread.creep[features] = np.nan
        _, _, deviation = self.held
        deviation[:, features] = np.nan
