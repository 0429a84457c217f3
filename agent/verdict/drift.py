"""Each feature's level, hour by hour over a week: where it has lately been, and whether it creeps away."""

import numpy as np

from agent.frame import Array, Mask
from agent.memory import Learner, PerFeature
from agent.stats.windows import median

WEEK_HOURS, DAY_HOURS, LATELY_HOURS = 168, 24, 7
LEGS, LEG_HOURS = 3, 6  # A creep goes the same way in each of these stretches; a step or a spike does not.
UNEVENNESS = 1.5  # How much the slowest stretch may lag the average.
CENTRAL_SIGMAS = 3.3  # The width of a Gaussian's central 90%.


class Drift(Learner):
    levels: PerFeature  # Hour × d, oldest first.
    lately: PerFeature
    usual: PerFeature  # The median until a day ago.
    spread: PerFeature  # σ until a day ago.
    creep: PerFeature  # The part of the distance from `usual` that was covered steadily.

    def __init__(self, width: int) -> None:
        self.levels = np.full((WEEK_HOURS, width), np.nan)
        self.lately, self.usual, self.spread, self.creep = np.full((4, width), np.nan)

    def add_hour(self, level: Array) -> None:
        self.levels = np.concatenate([self.levels[1:], level[None]])
        self.lately = median(self.levels[-LATELY_HOURS:])
        earlier = self.levels[:-DAY_HOURS].T.copy()
        earlier.sort()
        count = (earlier == earlier).sum(1)
        places = (np.array([[0.05], [0.5], [0.95]]) * (count - 1)).astype(int)
        low, self.usual, high = earlier[np.arange(len(level)), places]
        self.spread = np.where(count >= DAY_HOURS, (high - low) / CENTRAL_SIGMAS, np.nan)
        marks, way = self.levels[-1 - LEGS * LEG_HOURS :: LEG_HOURS], np.sign(level - self.usual)
        steady = ((marks[1:] - marks[:-1]) * way).min(0) * (LEGS * UNEVENNESS)
        self.creep = np.minimum(np.maximum(steady, 0), np.abs(level - self.usual))

    def accept(self, features: Mask) -> None:
        self.levels[:-LATELY_HOURS, features] = self.creep[features] = np.nan
