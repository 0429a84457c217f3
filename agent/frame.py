"""The value types that flow through the pipeline. NaN means missing, never 0."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Frame:
    """n samples of d named features: `times` (n) in Unix seconds and `values` (n × d)."""

    times: Array
    values: Array
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Mask | Counts) -> "Frame":
        return Frame(self.times[rows], self.values[rows], self.names)


@dataclass(frozen=True, slots=True)
class Samples:
    """Rows made ready for judging."""

    times: Array
    local_times: Array  # Seconds since 1970 on the local wall clock.
    raw: Array  # In each feature's own unit.
    values: Array  # Transformed.
    # A sample differs in a way that matters only from expectations outside these, which are transformed too.
    low: Array
    high: Array

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> "Samples":
        return Samples(*(getattr(self, field)[rows] for field in self.__slots__))

    def matters(self, expected: Array) -> Mask:
        """Where the deviation from `expected` is in a judged feature's direction, and large enough."""
        return (expected < self.low) | (expected > self.high)


def rows_in(seconds: float, step: float) -> int:
    """The number of samples that stand for a duration: at least one."""
    return max(1, round(seconds / step))
