"""What each feature should be, given the others: a ridge regression read off their covariance."""

import numpy as np

from agent.frame import Array, Mask
from agent.learning.context import Context
from agent.memory import Learner, PerFeature
from agent.schema import HOUR
from agent.stats.moments import Comoments

RIDGE = 0.03  # Keeps a duplicate column from explaining its twin away.
STEADY = 0.01  # Variation below this share of the level predicts nothing.
# Values farther out are the other views' business. Unclipped, they would break every relation at once.
PREDICTING_SIGMAS, LEARNED_SIGMAS = 5, 10
SAMPLES_PER_FEATURE, REFIT_HOURS, CACHED_PATTERNS = 10, 6, 16


class Relation(Learner):
    unlearned: PerFeature

    def __init__(self, context: Context, beat_rows: int) -> None:
        half_life = context.half_life_rows
        self.moments = Comoments(context.width, half_life and half_life / beat_rows)
        self.judged, self.hour_beats = context.judged, max(1, context.rows(HOUR) // beat_rows)
        self.unlearned = np.empty((0, context.width))
        self._scaling: tuple[Array, Array] | None = None
        self._coefficients: dict[bytes, Array] = {}

    def residuals(self, levels: Array) -> Array:
        mean, spread = self._scaling = self._scaling or self._fit_scaling()
        z = np.minimum(np.maximum((levels - mean) / spread, -PREDICTING_SIGMAS), PREDICTING_SIGMAS)
        present = (z == z) & self.judged
        known, residuals = np.where(present, z, 0), np.full_like(z, np.nan)
        waiting = present.any(1)
        while waiting.any():
            pattern = present[waiting.argmax()]
            alike = (present == pattern).all(1)
            residuals[alike] = known[alike] @ self._coefficients_for(pattern, spread)
            waiting &= ~alike
        return residuals * spread

    def set_aside(self, levels: Array) -> None:
        self.unlearned = np.concatenate([self.unlearned, levels])

    def refresh(self) -> None:
        # The last hour waits, so that a fault's onset is not learned while it unfolds.
        if (ripe := len(self.unlearned) - self.hour_beats) >= REFIT_HOURS * self.hour_beats:
            levels = self.unlearned[:ripe]
            mean, spread = self._fit_scaling()
            reach = LEARNED_SIGMAS * spread
            clipped = np.clip(levels, mean - reach, mean + reach)
            self.moments.learn(np.where(np.isnan(mean), levels, clipped))
            self.unlearned, self._scaling, self._coefficients = self.unlearned[ripe:], None, {}

    def _fit_scaling(self) -> tuple[Array, Array]:
        mean, count = self.moments.mean, self.moments.count
        spread = self.moments.stddev + STEADY * np.abs(mean)
        ready = (count >= SAMPLES_PER_FEATURE * np.count_nonzero(count)) & (spread > 0)
        return np.where(ready, mean, np.nan), spread

    def _coefficients_for(self, present: Mask, spread: Array) -> Array:
        if (key := present.tobytes()) not in self._coefficients:
            if len(self._coefficients) >= CACHED_PATTERNS:
                self._coefficients.clear()
            cells = np.ix_(present, present)
            correlation = self.moments.joint_covariance[cells] / np.outer(spread[present], spread[present])
            precision = np.linalg.inv(correlation + RIDGE * np.eye(len(correlation)))
            coefficients = np.zeros((len(present), len(present))) + np.where(present, 0, np.nan)
            coefficients[cells] = precision / precision.diagonal()
            self._coefficients[key] = coefficients
        return self._coefficients[key]
