"""How far each feature usually strays in a view."""

from typing import NamedTuple, Protocol

import numpy as np

from agent.frame import Array, Mask
from agent.learning.context import Context
from agent.saved import per_feature
from agent.schema import HOUR

RESTLESS_HALF_LIFE, RESTLESS_ROWS = 6 * HOUR, 72  # Whichever is longer.
WARMUPS_TO_REPLACE = 4


class Lesson(NamedTuple):
    """What a view is told when a run of rows has ended."""

    in_incident: Mask  # n
    sizes: Array  # n × d; of the view's own deviations, clipped. 0 where one is not to be learned.
    squares: Array  # d; their weighted sum.
    counts: Array  # d


class Spread(Protocol):
    """Both σ are for each feature, and NaN during the warm-up. Only `learn` changes them."""

    def sigma(self) -> Array: ...

    def long_term_sigma(self) -> Array: ...

    def learn(self, lesson: Lesson) -> None: ...


class RunningSpread:
    """The root mean square of past deviations, over a long memory and a short one."""

    squares: Array = per_feature("squares", rescale=np.multiply)  # Memory (long, short) × d.
    weights: Array = per_feature("weights", rescale=np.multiply)
    counts: Array = per_feature("counts", rescale=np.multiply)
    first_sigma: Array = per_feature("first_sigma")  # That of the warm-up, for as long as it serves.

    def __init__(self, context: Context, warmup_rows: int, heeds_today: bool = True) -> None:
        """With `heeds_today`, a feature that has been restless for the last hours gets more room."""
        self.warmup_rows, self.heeds_today = warmup_rows, heeds_today
        half_lives = [context.half_life_rows or np.inf, max(context.rows(RESTLESS_HALF_LIFE), RESTLESS_ROWS)]
        self.keep = 0.5 ** (1 / np.array(half_lives))[:, None]
        self.squares, self.weights = np.zeros((2, 2, context.width))
        self.counts, self.first_sigma = np.zeros((2, context.width))
        self._sigmas: Array | None = None

    def sigma(self) -> Array:
        sigmas = self._by_memory()
        return np.maximum(sigmas[0], sigmas[1]) if self.heeds_today else sigmas[0]

    def long_term_sigma(self) -> Array:
        return self._by_memory()[0]

    def learn(self, lesson: Lesson) -> None:
        decay = self.keep ** len(lesson.sizes)
        self.squares = self.squares * decay + lesson.squares
        self.weights = self.weights * decay + lesson.counts
        before, self.counts, self._sigmas = self.counts, self.counts + lesson.counts, None
        is_young = before < WARMUPS_TO_REPLACE * self.warmup_rows
        if np.count_nonzero(is_young & (lesson.counts > 0)):
            self._replace_warmup(before)

    def _replace_warmup(self, counts_before: Array) -> None:
        """Nothing could be clipped in the warm-up, so one wild reading would deafen a feature for days."""
        ended = (counts_before < self.warmup_rows) & (self.counts >= self.warmup_rows)
        self.first_sigma[ended] = np.sqrt(self.squares[0] / self.weights[0])[ended]
        self.first_sigma[self.counts >= WARMUPS_TO_REPLACE * self.warmup_rows] = 0
        self.squares[:, ended] = self.weights[:, ended] = 0

    def _by_memory(self) -> Array:
        if self._sigmas is None:
            is_warm = self.counts >= self.warmup_rows
            self._sigmas = np.where(
                is_warm, np.fmax(np.sqrt(self.squares / self.weights), self.first_sigma), np.nan
            )
        return self._sigmas
