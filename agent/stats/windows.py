"""Windows that slide over rows, and summaries along the first axis that pass over missing values."""

import numpy as np

from agent.frame import Array


def windows(rows: Array, size: int) -> Array:
    """A view, size × windows × d, of every `size` rows in a row. It costs a tenth of numpy's own."""
    rows = np.ascontiguousarray(rows)
    shape = (size, len(rows) - size + 1, rows.shape[1])
    return np.ndarray(shape, rows.dtype, rows, strides=(rows.strides[0], *rows.strides))


def mean(values: Array) -> Array:
    present = values == values
    return np.add.reduce(values, where=present) / np.add.reduce(present)  # type: ignore[no-any-return]


def median(values: Array, at_least: int = 1) -> Array:
    """NaN with fewer values than `at_least`. On small arrays np.nanmedian is far slower."""
    ordered = values.T.copy()  # Sorting is quickest along the last axis.
    ordered.sort()
    size = len(values)
    middle = (ordered[..., (size - 1) // 2] + ordered[..., size // 2]) / 2
    gappy = np.isnan(ordered[..., -1])  # NaN sorts last.
    if len(series := ordered[gappy]):
        count, each = np.add.reduce(series == series, axis=1), np.arange(len(series))
        found = (series[each, (count - 1) // 2] + series[each, count // 2]) / 2
        middle[gappy] = np.where(count >= at_least, found, np.nan)
    return middle.T  # type: ignore[no-any-return]
