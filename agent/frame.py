"""The value types that flow through the pipeline. NaN means missing, never 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]
Singles = NDArray[np.float32]  # For the large tables, of which a fleet keeps one for each host.
LARGEST_SINGLE = 1e38


@dataclass(frozen=True, slots=True)
class Frame:
    """n samples of d named features: `times` (n) in Unix seconds and `values` (n × d)."""

    times: Array
    values: Array
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Mask | Counts) -> Frame:
        return Frame(self.times[rows], self.values[rows], self.names)


@dataclass(frozen=True, slots=True)
class Rows:
    """The features of some samples."""

    times: Array
    local_times: Array  # Seconds since 1970 on the local wall clock.
    raw: Array  # In each feature's own unit.

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(*[getattr(self, field)[rows] for field in self.__match_args__])


@dataclass(frozen=True, slots=True)
class Samples(Rows):
    """Rows made ready for the rules."""

    values: Array  # Transformed.
    # A sample differs in a way that matters only from expectations outside these, which are transformed too.
    low: Array
    high: Array

    def matters(self, expected: Array) -> Mask:
        """Where the deviation from `expected` is in a judged feature's direction, and large enough."""
        return (expected < self.low) | (expected > self.high)


def joined[T](parts: Sequence[T]) -> T:
    """Consecutive pieces as one: arrays, lists, and dataclasses of them."""
    whole: Any = parts[0]
    if len(parts) == 1 or whole is None:
        return parts[0]
    pieces: Sequence[Any] = parts
    if isinstance(whole, np.ndarray):
        whole = np.concatenate(pieces)
    elif isinstance(whole, list):
        whole = [item for piece in pieces for item in piece]
    else:
        whole = type(whole)(*[joined([getattr(p, field) for p in pieces]) for field in whole.__match_args__])
    return cast(T, whole)


def appended[A: NDArray[Any]](earlier: A, later: A) -> A:
    """Without a copy where nothing came earlier, as is usual on history."""
    return cast(A, np.concatenate([earlier, later])) if len(earlier) else later


def singles(values: Array) -> Singles:
    return np.minimum(np.maximum(values, -LARGEST_SINGLE), LARGEST_SINGLE).astype(np.float32)


def rows_in(seconds: float, step: float) -> int:
    """The number of samples that stand for a duration: at least one."""
    return max(1, round(seconds / step))
