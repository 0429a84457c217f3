"""Moving averages that forecast each row from the rows before it.

A smoother holds no data: `advance` takes a state (k × d, NaN where nothing is known) and returns the
forecasts and the next state. Missing values are passed over.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from agent.frame import Array

MAX_SEASON_SLOTS = 1440
BAND_ROWS = 64  # A band is mostly zeros, and its cost grows with the square of this.


class Smoother(Protocol):
    def advance(self, state: Array, local_times: Array, values: Array) -> tuple[Array, Array]: ...


def _resized(state: Array, rows: int) -> Array:
    """A state that other settings left behind says nothing."""
    return state if len(state) == rows else np.full((rows, state.shape[1]), np.nan)


@dataclass(frozen=True)
class Window:
    """The mean of the last `rows` samples; if `weighted`, by 1 for the oldest up to `rows` for the newest."""

    rows: int
    weighted: bool

    def advance(self, state: Array, local_times: Array, values: Array) -> tuple[Array, Array]:
        history = np.concatenate([_resized(state, self.rows), values])
        present = history == history
        known, forecasts = np.where(present, history, 0), np.empty_like(values)
        ones = (present[:, :1] if present.all() else present).astype(float)  # Without gaps, all are alike.
        band = self._band(min(len(values), BAND_ROWS))
        for start in range(0, len(values), BAND_ROWS):
            count = min(BAND_ROWS, len(values) - start)
            weights, span = band[:count, : self.rows + count], slice(start, start + self.rows + count)
            forecasts[start : start + count] = weights @ known[span] / (weights @ ones[span])
        return forecasts, history[-self.rows :]

    def _band(self, count: int) -> Array:
        """Row i holds the weights from column i on, so one product gives the sums of `count` windows."""
        band = np.zeros((count, self.rows + count + 1))
        band[:, : self.rows] = np.arange(1.0, self.rows + 1) if self.weighted else 1
        return band.ravel()[: count * (self.rows + count)].reshape(count, self.rows + count)


class Cumulative:
    """The mean of all samples so far."""

    def advance(self, state: Array, local_times: Array, values: Array) -> tuple[Array, Array]:
        state = _resized(state, 3)
        # Sums are kept relative to the first value, or their rounding would make a constant drift.
        known = np.vstack([state[0], values])
        origin = known[(known == known).argmax(0), np.arange(known.shape[1])]
        total, count = np.nan_to_num(state[1:])
        totals = np.nancumsum(np.vstack([total, values - origin]), axis=0)
        counts = np.cumsum(np.vstack([count, values == values]), axis=0)
        return origin + totals[:-1] / counts[:-1], np.stack([origin, totals[-1], counts[-1]])


@dataclass(frozen=True)
class Exponential:
    """Additive Holt-Winters. With γ = 0 it is Holt's method, and with β = 0 too, plain exponential smoothing.

    The level starts at the first sample; the trend and the seasons start at 0.
    """

    alpha: float
    beta: float = 0
    gamma: float = 0
    season_seconds: float = 1
    slots: int = 1

    def advance(self, state: Array, local_times: Array, values: Array) -> tuple[Array, Array]:
        state = _resized(state, 2 + self.slots)
        level, trend, seasons = state[0], np.nan_to_num(state[1]), np.nan_to_num(state[2:])
        slots = (local_times % self.season_seconds * self.slots // self.season_seconds).astype(int)
        forecasts = np.empty_like(values)
        for row, (slot, value) in enumerate(zip(slots, values, strict=True)):
            forecasts[row] = level + trend + seasons[slot]
            error = value - forecasts[row]
            error[error != error] = 0
            level = np.where(level == level, level + trend * (value == value) + self.alpha * error, value)
            trend = trend + self.alpha * self.beta * error
            seasons[slot] += self.gamma * error
        return forecasts, np.vstack([level, trend, seasons])
