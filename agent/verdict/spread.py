"""How far each feature usually strays in each view: the root mean square of its past deviations."""

import numpy as np

from agent.frame import Array, Mask
from agent.memory import Learner, PerFeature, Shared
from agent.rules.rule import Context
from agent.schema import DAY, HOUR
from agent.verdict.views import BURST, RELATION

RESTLESS_HALF_LIFE = 6 * HOUR  # Beside the long memory: a feature that was restless today gets more room.
CLIP, ALARMING_CLIP = 40, 20  # In σ of the long memory, so that one huge spike cannot hide the next fault.
STEADY = 0.004  # A share of the level that even a flat feature may learn to stray by.
MATURE_AFTER = DAY


class Spread(Learner):
    squares: PerFeature  # Memory (long, short) × view × d.
    weights: PerFeature
    counts: PerFeature  # View × d.
    record: PerFeature  # The farthest burst that was no alarm, fading with the long memory.
    rows_learned: Shared[int]

    def __init__(self, context: Context, needed_rows: Array) -> None:
        """`needed_rows` is each view's warm-up."""
        self.context, self.needed_rows = context, needed_rows[:, None]
        half_lives = [context.half_life_rows or np.inf, max(context.rows(RESTLESS_HALF_LIFE), 72)]
        self.keep = 0.5 ** (1 / np.array(half_lives))[:, None, None]
        self.squares, self.weights = np.zeros((2, 2, len(needed_rows), context.width))
        self.counts, self.rows_learned = np.zeros((len(needed_rows), context.width)), 0
        self.record = np.zeros(context.width)

    def sigma(self) -> Array:
        """View × d; NaN during the warm-up."""
        long, short = np.sqrt(self.squares / self.weights)
        sigma = np.maximum(long, short)
        sigma[RELATION] = long[RELATION]  # A relation breaks gradually, and its onset would mask the rest.
        return np.where(self.counts >= self.needed_rows, sigma, np.nan)

    def learn(self, deviations: Array, levels: Array, alarming: Mask) -> None:
        """`deviations` is n × view × d, and `levels` n × d."""
        sigma = np.sqrt(self.squares[0] / self.weights[0])
        known = (self.counts >= self.needed_rows) & (sigma > 0)
        unit = np.maximum(np.where(known, sigma, np.inf), STEADY * np.abs(levels[:, None]))
        sizes = np.fmin(np.abs(deviations), unit * np.where(alarming, ALARMING_CLIP, CLIP)[:, None, None])
        present = deviations == deviations
        # On a young host one incident would be much of all that is known.
        maturity = min(1, self.rows_learned / self.context.rows(MATURE_AFTER)) ** 2
        squares = np.where(present, sizes * sizes, 0).T @ np.where(alarming, maturity, 1.0)
        counts, decay = present.sum(0), self.keep ** len(deviations)
        self.squares = self.squares * decay + squares.T
        self.weights = self.weights * decay + counts
        self.counts = self.counts + counts
        calm = np.where(present[:, BURST] & ~alarming[:, None], sizes[:, BURST], 0)
        self.record = np.maximum(self.record * decay[0, 0], calm.max(0))
        self.rows_learned += len(deviations)
