"""What each feature should be, given the others: a ridge regression read off their covariance."""

from itertools import pairwise

import numpy as np

from agent.frame import Array, Mask, Singles, joined, singles
from agent.saved import nested, per_feature, step_free
from agent.schema import HOUR
from agent.stats.moments import Comoments, clipped
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.levels import BEAT, Beats, Block, beats_in
from agent.verdict.surprise.spread import Spread
from agent.verdict.surprise.views.view import BeatView, Measures

WARMUP = 12 * HOUR
RIDGE = 0.03  # Keeps a duplicate column from explaining its twin away.
STEADY = 0.01  # Variation below this share of the level predicts nothing.
# Values farther out are the other views' business. Unclipped, they would break every relation at once.
PREDICTING_SIGMAS, LEARNED_SIGMAS = 5, 10
SAMPLES_PER_FEATURE, REFIT_HOURS, CACHED_PATTERNS = 10, 6, 16


class Relation(BeatView):
    """Catches CPU without traffic, while each stays in its range. Misses a relation that is not linear."""

    name = "relation"
    reach_sigmas = 8
    echoes = True

    unlearned: Singles = per_feature("unlearned")
    spread: Spread = step_free(nested("spread"))
    moments: Comoments = step_free(nested("moments"))

    def __init__(self, context: VerdictContext) -> None:
        super().__init__(context)
        # A relation breaks gradually, and in a short memory its onset would mask the rest.
        self.spread = Spread(context.width, max(self.warmup_rows, context.rows(WARMUP)), heeds_today=False)
        half_life = context.half_life_rows
        self.moments = Comoments(context.width, half_life and half_life / context.rows(BEAT))
        self.hour_beats, self.unlearned = beats_in(HOUR, context), np.empty((0, context.width), np.float32)
        self._scaling: tuple[Array, Array] | None = None
        self._coefficients: dict[bytes, Array] = {}

    def measure(self, block: Block) -> Measures | Array:
        if block.run_ends and not block.beats and self._is_due():
            self._refit()
        return super().measure(block)

    def measure_beats(self, beats: Beats) -> Measures:
        start, residuals = 0, []
        for end in beats.run_ends:
            if self._is_due(end.beats - start):
                residuals.append(self._take(beats.level[start : end.beats]))
                start = end.beats
                self._refit()
        expected = beats.level - joined([*residuals, self._take(beats.level[start:])])
        return beats.level, expected, beats.level - expected

    def _take(self, levels: Array) -> Array:
        if not len(levels):
            return levels
        if not self.context.learning.frozen:
            self.unlearned = np.concatenate([self.unlearned, singles(levels)], dtype=np.float32)
        return self._residuals(levels)

    def _is_due(self, coming_beats: int = 0) -> bool:
        waiting = len(self.unlearned) + (0 if self.context.learning.frozen else coming_beats)
        return waiting >= (REFIT_HOURS + 1) * self.hour_beats

    def _refit(self) -> None:
        """The last hour waits, so that a fault's onset is not learned while it unfolds."""
        levels, self.unlearned = self.unlearned[: -self.hour_beats], self.unlearned[-self.hour_beats :]
        mean, spread = self._scaling or self._fit_scaling()
        reach = LEARNED_SIGMAS * spread
        self.moments.learn(clipped(levels, mean, reach))
        self._scaling, self._coefficients = None, {}

    def _residuals(self, levels: Array) -> Array:
        mean, spread = self._scaling = self._scaling or self._fit_scaling()
        z = np.minimum(np.maximum((levels - mean) / spread, -PREDICTING_SIGMAS), PREDICTING_SIGMAS)
        present = (z == z) & self.context.judged
        known, residuals = np.where(present, z, 0), np.empty_like(z)
        changes = np.flatnonzero(present[1:] != present[:-1]) // len(mean) + 1
        for start, stop in pairwise(sorted({0, *changes.tolist(), len(z)})):  # Stretches with the same gaps.
            residuals[start:stop] = known[start:stop] @ self._coefficients_for(present[start], spread)
        return residuals * spread

    def _fit_scaling(self) -> tuple[Array, Array]:
        mean, count = self.moments.mean, self.moments.count
        spread = self.moments.stddev + STEADY * np.abs(mean)
        ready = (count >= SAMPLES_PER_FEATURE * np.count_nonzero(count)) & (spread > 0)
        return np.where(ready, mean, np.nan), spread

    def _coefficients_for(self, present: Mask, spread: Array) -> Array:
        if (key := present.tobytes()) not in self._coefficients:
            if len(self._coefficients) >= CACHED_PATTERNS:
                self._coefficients.clear()
            # A feature that is absent becomes one that goes with no other.
            scale = np.where(present, 1 / spread, 0)
            correlation = self.moments.joint_covariance * scale * scale[:, None]
            correlation.flat[:: len(scale) + 1] += RIDGE
            precision = np.linalg.inv(correlation)
            self._coefficients[key] = precision / np.where(present, precision.diagonal(), np.nan)
        return self._coefficients[key]
