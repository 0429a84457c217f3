"""Waking numpy costs about the same for one row as for fifteen, so live rows are judged in blocks."""

import math

BLOCK_ROWS, BLOCK_SECONDS = 5, 5.0
CALM_BLOCKS = 3  # On a calm host, so many wait until someone asks.


def block_rows(step: float) -> int:
    return max(1, min(BLOCK_ROWS, math.floor(BLOCK_SECONDS / step)))


def calm_rows(step: float) -> int:
    return max(1, min(CALM_BLOCKS * BLOCK_ROWS, math.floor(CALM_BLOCKS * BLOCK_SECONDS / step)))
