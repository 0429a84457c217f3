"""How far each feature usually strays in each view: the root mean square of its past deviations."""

from collections.abc import Sequence

import numpy as np

from agent.frame import Array
from agent.learning.context import Context
from agent.saved import per_feature
from agent.schema import HOUR

RESTLESS_HALF_LIFE, RESTLESS_ROWS = 6 * HOUR, 72  # Whichever is longer.
WARMUPS_TO_REPLACE = 4


class Spread:
    """One view's, over a long memory and a short one. `Spreads` keeps it up to date."""

    squares: Array = per_feature("squares", rescale=np.multiply)  # Memory (long, short) × d.
    weights: Array = per_feature("weights", rescale=np.multiply)
    counts: Array = per_feature("counts", rescale=np.multiply)
    first_sigma: Array = per_feature("first_sigma")  # That of the warm-up, for as long as it serves.

    def __init__(self, width: int, warmup_rows: int, heeds_today: bool = True) -> None:
        """With `heeds_today`, a feature that has been restless for the last hours gets more room."""
        self.warmup_rows, self.heeds_today = warmup_rows, heeds_today
        self.squares, self.weights = np.zeros((2, 2, width))
        self.counts, self.first_sigma = np.zeros((2, width))


class Spreads:
    """Those of all views, stacked so that one call serves them all. Each is left with its slice.

    Both σ are view × d, and NaN during the warm-up.
    """

    def __init__(self, spreads: Sequence[Spread], context: Context) -> None:
        self.squares = np.stack([spread.squares for spread in spreads], axis=1)
        self.weights = np.stack([spread.weights for spread in spreads], axis=1)
        self.counts = np.stack([spread.counts for spread in spreads])
        self.first_sigma = np.stack([spread.first_sigma for spread in spreads])
        for place, spread in enumerate(spreads):
            spread.squares, spread.weights = self.squares[:, place], self.weights[:, place]
            spread.counts, spread.first_sigma = self.counts[place], self.first_sigma[place]
        self._warmup_rows = np.array([[spread.warmup_rows] for spread in spreads], float)
        self._replaced_after = WARMUPS_TO_REPLACE * self._warmup_rows
        self._heeds_today = np.array([[spread.heeds_today] for spread in spreads])
        half_lives = [context.half_life_rows or np.inf, max(context.rows(RESTLESS_HALF_LIFE), RESTLESS_ROWS)]
        self._keep = 0.5 ** (1 / np.array(half_lives))[:, None, None]
        self._renew()

    def learn(self, rows: int, squares: Array, counts: Array) -> None:
        """The weighted sum of a run's squared deviations, and how many there were."""
        decay = self._keep**rows
        self.squares[:] = self.squares * decay + squares
        self.weights[:] = self.weights * decay + counts
        before = self.counts.copy()
        self.counts += counts
        if np.count_nonzero(counts * (before < self._replaced_after)):
            self._replace_warmup(before)
        self._renew()

    def _replace_warmup(self, counts_before: Array) -> None:
        """Nothing could be clipped in the warm-up, so one wild reading would deafen a feature for days."""
        ended = (counts_before < self._warmup_rows) & (self.counts >= self._warmup_rows)
        self.first_sigma[ended] = np.sqrt(self.squares[0] / self.weights[0])[ended]
        self.first_sigma[self.counts >= self._replaced_after] = 0
        self.squares[:, ended] = self.weights[:, ended] = 0

    def _renew(self) -> None:
        sigmas = np.fmax(np.sqrt(self.squares / self.weights), self.first_sigma)
        self.long_term_sigma, today = np.where(self.counts >= self._warmup_rows, sigmas, np.nan)
        self.sigma = np.maximum(self.long_term_sigma, np.where(self._heeds_today, today, 0))
