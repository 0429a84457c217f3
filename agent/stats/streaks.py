"""How long a condition has held."""

import numpy as np

from agent.frame import Array, Mask


def streaks(holds: Mask, before: Array) -> Array:
    """For each row and column, the rows in a row that held, given the streaks `before` the first row."""
    index = np.arange(1.0, len(holds) + 1)[:, None]
    return index - np.maximum.accumulate(np.where(holds, -before, index))
