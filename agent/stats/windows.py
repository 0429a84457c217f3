"""Windows that slide over rows, and summaries along the first axis that pass over missing values."""

import numpy as np

from agent.frame import Array, Singles


def windows(rows: Array | Singles, size: int) -> Array:
    """A view, size × windows × d, of every `size` rows in a row. It costs a tenth of numpy's own."""
    whole = np.ascontiguousarray(rows)
    shape = (size, len(rows) - size + 1, rows.shape[1])
    return np.ndarray(shape, whole.dtype, whole, strides=(whole.strides[0], *whole.strides))


def mean(values: Array) -> Array:
    total: Array = np.add.reduce(values)
    if not np.isnan(total).any():
        return total / len(values)
    present = values == values
    return np.add.reduce(np.where(present, values, 0)) / np.add.reduce(present)


def median(values: Array, at_least: int = 1) -> Array:
    """NaN with fewer values than `at_least`. On small arrays np.nanmedian is far slower."""
    if (size := len(values)) == 1:
        return values[0]
    ordered = values.T.copy().reshape(-1, size)  # Sorting is quickest along the last axis, and puts NaN last.
    ordered.sort()
    if np.count_nonzero(np.isnan(ordered[:, -1])):
        count, each = np.add.reduce(ordered == ordered, axis=1), np.arange(len(ordered))
        middle = (ordered[each, (count - 1) // 2] + ordered[each, count // 2]) / 2
        middle[count < at_least] = np.nan
    else:
        middle = (ordered[:, (size - 1) // 2] + ordered[:, size // 2]) / 2
    return middle.reshape(values.T.shape[:-1]).T


def extended(history: Array, keep: int, rows: Array) -> Array:
    """The last `keep` rows of the history, padded with gaps, and then the new rows."""
    if len(history) < keep:
        history = np.concatenate([np.full((keep - len(history), rows.shape[1]), np.nan), history])
    return np.concatenate([history[len(history) - keep :], rows])
