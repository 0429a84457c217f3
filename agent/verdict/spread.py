"""How far each feature usually strays in each view: the root mean square of its past deviations."""

import numpy as np

from agent.frame import Array, Mask
from agent.learning.context import Context
from agent.memory import Learner, PerFeature, Shared
from agent.schema import DAY, HOUR
from agent.verdict.views import BURST, RELATION

RESTLESS_HALF_LIFE, RESTLESS_ROWS = 6 * HOUR, 72  # A feature that was restless today gets more room.
CLIP, INCIDENT_CLIP = 80, 30  # In σ of the long memory, so that one huge spike cannot hide the next fault.
STEADY = 0.004  # A share of the level that even a flat feature may learn to stray by.
MATURE_AFTER = DAY
RECORD_ROWS = 250


class Spread(Learner):
    squares: PerFeature  # Memory (long, short) × view × d.
    weights: PerFeature
    counts: PerFeature  # View × d.
    farthest: PerFeature  # Of the bursts outside incidents; it fades with the long memory.
    rows_learned: Shared[int]

    def __init__(self, context: Context, needed_rows: Array) -> None:
        """`needed_rows` is each view's warm-up."""
        self.context, self.needed_rows = context, needed_rows[:, None]
        half_lives = [context.half_life_rows or np.inf, max(context.rows(RESTLESS_HALF_LIFE), RESTLESS_ROWS)]
        self.keep = 0.5 ** (1 / np.array(half_lives))[:, None, None]
        self.squares, self.weights = np.zeros((2, 2, len(needed_rows), context.width))
        self.counts, self.farthest = np.zeros((len(needed_rows), context.width)), np.zeros(context.width)
        self.rows_learned = 0

    def sigma(self) -> Array:
        """View × d; NaN during the warm-up."""
        long, short = np.sqrt(self.squares / self.weights)
        sigma = np.maximum(long, short)
        sigma[RELATION] = long[RELATION]  # A relation breaks gradually, and its onset would mask the rest.
        return np.where(self.counts >= self.needed_rows, sigma, np.nan)

    def record(self) -> Array:
        """The farthest burst; infinite until there were samples enough for it to mean something."""
        return np.where(self.counts[BURST] >= RECORD_ROWS, self.farthest, np.inf)

    def learn(self, sizes: Array, levels: Array, in_incident: Mask) -> None:
        """`sizes` is view × n × d, and `levels` n × d."""
        sigma = np.sqrt(self.squares[0] / self.weights[0])
        known = (self.counts >= self.needed_rows) & (sigma > 0)
        unit = np.maximum(np.where(known, sigma, np.inf), STEADY * np.fmin.reduce(np.abs(levels)))
        counts = np.add.reduce(sizes == sizes, axis=1)
        clips = np.where(in_incident, INCIDENT_CLIP, CLIP)[:, None] * unit[:, None]
        sizes = np.fmin(np.fmax(sizes, 0), clips)
        # On a young host one incident would be much of all that is known.
        maturity = min(1, self.rows_learned / self.context.rows(MATURE_AFTER)) ** 2
        decay = self.keep ** len(levels)
        self.squares = self.squares * decay + np.where(in_incident, maturity, 1.0) @ (sizes * sizes)
        self.weights = self.weights * decay + counts
        self.counts = self.counts + counts
        self.farthest = np.maximum(self.farthest * decay[0, 0], sizes[BURST, ~in_incident].max(0, initial=0))
        self.rows_learned += len(levels)
