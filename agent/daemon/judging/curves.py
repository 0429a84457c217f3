"""The recent past of every feature, for the page: one point for each block of rows."""

from collections import deque
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent.frame import Array
from agent.pipeline import Judgement

KEPT_POINTS = 360  # Half an hour, by default.
CURVES = ("min", "max", "lower", "upper")


class Point(NamedTuple):
    time: float
    names: tuple[str, ...]
    curves: NDArray[np.float32]  # CURVES × features


class RecentCurves:
    def __init__(self) -> None:
        self.points: deque[Point] = deque(maxlen=KEPT_POINTS)

    def add(self, judgement: Judgement) -> None:
        frame, verdict = judgement.frame, judgement.verdict
        time = frame.times.item(-1)
        while self.points and self.points[-1].time >= time:  # The clock was set back.
            self.points.pop()
        extremes = np.fmin.reduce(frame.values), np.fmax.reduce(frame.values)
        curves = *extremes, verdict.lower[-1], verdict.upper[-1]
        with np.errstate(over="ignore"):
            self.points.append(Point(time, frame.names, np.array(curves, np.float32)))


def curves_of(points: Sequence[Point], names: tuple[str, ...]) -> Array:
    """Features × CURVES × points, with NaN from before a feature appeared."""
    table, start = np.full((len(points), len(CURVES), len(names)), np.nan), 0
    for old_names, run in groupby(points, lambda point: point.names):
        block = np.array([point.curves for point in run])
        places = {name: place for place, name in enumerate(old_names)}
        kept = [place for place, name in enumerate(names) if name in places]
        table[start : start + len(block), :, kept] = block[:, :, [places[names[place]] for place in kept]]
        start += len(block)
    return table.T
