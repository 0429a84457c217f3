"""The level of the last seconds, against the expected level."""

import numpy as np

from agent.frame import Array, Mask
from agent.saved import per_feature
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.levels import Block
from agent.verdict.surprise.spread import Spread
from agent.verdict.surprise.views.view import Measures, View

REACH_RECORDS = 2
RECORD_ROWS = 250  # The farthest of fewer means little.


class Burst(View):
    """Catches a spike or a drop to zero, as soon as it has lasted `sustain`. Misses what comes gradually."""

    name = "burst"
    reach_sigmas = 14

    farthest: Array = per_feature("farthest")  # The record outside incidents; it fades with the long memory.

    def __init__(self, context: VerdictContext) -> None:
        super().__init__(context)
        # The first samples have nothing to deviate from, and the warm-up includes them.
        warmup_rows = max(1, context.warmup_rows - context.rows(context.settings.sustain))
        self.spread, self.farthest = Spread(context.width, warmup_rows), np.zeros(context.width)
        self._keep = 0.5 ** (1 / (context.half_life_rows or np.inf))

    def measure(self, block: Block) -> Measures:
        return block.level, block.expected, block.level - block.expected

    def reach(self, sigma: Array) -> Array:
        """CPU on a busy host has no room for 14σ. Given a smallest deviation, twice the record will do."""
        is_long = self.spread.counts >= self.spread.warmup_rows + RECORD_ROWS
        has_record = is_long & (self.context.features.min_deviation > 0)
        return np.minimum(super().reach(sigma), np.where(has_record, REACH_RECORDS * self.farthest, np.inf))

    def learn(self, sizes: Array, in_incident: Mask) -> None:
        is_warm = self.spread.counts >= self.spread.warmup_rows
        faded = self.farthest * self._keep ** len(sizes)
        newest = np.maximum.reduce(sizes.compress(~in_incident, axis=0), initial=0)
        self.farthest = np.maximum(faded, newest * is_warm)  # The warm-up may hold anything.

    def rows_to_warm_up(self) -> Array:
        return np.maximum(self.spread.warmup_rows - self.spread.counts, 0)
