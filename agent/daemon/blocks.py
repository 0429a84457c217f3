"""Waking numpy costs the same for one row as for five, so live rows are judged in blocks."""

import math

BLOCK_ROWS, BLOCK_SECONDS = 5, 5.0


def block_rows(step: float) -> int:
    return max(1, min(BLOCK_ROWS, math.floor(BLOCK_SECONDS / step)))
