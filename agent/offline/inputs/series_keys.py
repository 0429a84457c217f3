"""Which columns tell a long table's series apart: those that give each series a pace of its own."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from agent.frame import Array, Counts, Frame
from agent.offline.inputs.history import usual_step
from agent.schema import HOUR

SAMPLE_ROWS = 20_000  # Twenty for each of the most series that a table may have.
MOST_CANDIDATES, MOST_KEYS = 8, 3
JITTER = 0.25
LEAST_ORDERLY, CLEAR_GAIN = 1 / 3, 0.1  # Shares of the rows.


class Order(NamedTuple):
    """Shares of the rows."""

    orderly: float  # They keep their series' pace, or come at the next of the times that the series share.
    taking_turns: float  # They keep it while other rows come between, and oftener than a calendar's words.
    clashing: float  # They repeat a time of their series.

    def beats(self, other: Order) -> bool:
        gain = self.orderly + self.taking_turns - other.orderly - other.taking_turns
        return self.orderly >= LEAST_ORDERLY and gain > (0 if self.clashing < other.clashing else CLEAR_GAIN)


class Grid(NamedTuple):
    """Times for series that are each sampled at another moment of the step."""

    step: float
    edge: float  # A moment at which none is.
    last: float  # From there to the last of them.

    def snapped(self, times: Array) -> Array:
        return (times - self.edge) // self.step * self.step + self.edge + self.last


def earliest(frames: Iterable[Frame]) -> tuple[Array, Array]:
    """The first rows by time. In them the series stand side by side, however the file is sorted."""
    times, values = np.empty(0), None
    for frame in frames:
        if len(times) < SAMPLE_ROWS or frame.times.min() < times[-1]:
            times = np.concatenate([times, frame.times])
            order = np.argsort(times, kind="stable")[:SAMPLE_ROWS]
            values = frame.values if values is None else np.concatenate([values, frame.values])
            times, values = times[order], values[order]
    return times, np.empty((0, 0)) if values is None else values


def find_keys(times: Array, codes: Array, likely: Sequence[int]) -> list[int]:
    """Among the columns of `codes`, of which the earlier are preferred. A `likely` one need only fit."""
    keys = list(likely)
    if _order(times, codes[:, keys]).orderly < _order(times, codes[:, :0]).orderly / 2:
        keys = []
    others = [place for place in range(codes.shape[1]) if place not in keys and np.ptp(codes[:, place])]
    best, best_order = keys, _order(times, codes[:, keys])
    for count in range(1, MOST_KEYS + 1):
        for more in combinations(others[:MOST_CANDIDATES], count):
            if (order := _order(times, codes[:, [*keys, *more]])).beats(best_order):
                best, best_order = [*keys, *more], order
    return best


def series_numbers(codes: Array) -> Counts:
    """The same for rows whose codes are the same."""
    numbers = np.zeros(len(codes), np.int64)
    for column in codes.T.astype(np.int64):
        numbers = np.unique(numbers * (column.max() + 1) + column, return_inverse=True)[1]
    return numbers


def find_grid(series: Sequence[Array]) -> Grid | None:
    """From the first times of each. None where they share their times as they are."""
    paced = [times for times in map(np.unique, series) if len(times) > 2]
    if len(paced) < 2:
        return None
    step = usual_step(finest := min(paced, key=usual_step))
    beside = [times[(times >= finest[0]) & (times <= finest[-1])] for times in paced]
    if all(2 * np.isin(times, finest).sum() >= len(times) for times in beside):
        return None
    phases = np.unique(np.concatenate(paced) % step)
    gaps = np.diff(phases, append=phases[0] + step)
    return Grid(step, phases[gaps.argmax()] + gaps.max() / 2, step - gaps.max() / 2)


def _order(times: Array, codes: Array) -> Order:
    numbers = series_numbers(codes)
    by_series = np.argsort(numbers, kind="stable")
    _, moments, sharers = np.unique(times, return_inverse=True, return_counts=True)
    follows = np.diff(numbers[by_series]) == 0
    gaps = np.where(follows, np.diff(times[by_series]), np.nan)
    is_steady = np.abs(np.diff(gaps, prepend=np.nan)) < JITTER * gaps
    is_next = follows & (np.diff(moments[by_series]) == 1)
    is_orderly = is_steady | (is_next & (sharers[moments[by_series]][1:] > 1))
    counts = is_orderly.sum(), (is_steady & ~is_next & (gaps < HOUR)).sum(), (gaps == 0).sum()
    return Order(*(count / len(times) for count in counts))
