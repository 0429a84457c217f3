"""Waking numpy costs about the same for one row as for fifteen, so live rows are judged in blocks."""

import math

BLOCK_ROWS, BLOCK_SECONDS = 5, 5.0
CALM_BLOCKS = 3  # On a calm host, so many wait until someone asks.


def block_rows(step: float, blocks: int = 1) -> int:
    return max(1, min(blocks * BLOCK_ROWS, math.floor(blocks * BLOCK_SECONDS / step)))
