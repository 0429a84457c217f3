"""The chi-square quantile, which is all that the daemon would need SciPy for."""

import math
from functools import lru_cache


def _tail(x: float, degrees: int) -> float:
    half = x / 2
    powers = (degrees / 2 - 1 - i for i in range(degrees // 2))
    series = sum(math.exp(p * math.log(half) - half - math.lgamma(p + 1)) for p in powers)
    return series + (math.erfc(math.sqrt(half)) if degrees % 2 else 0)


@lru_cache(maxsize=1024)
def upper_quantile(tail: float, degrees: int) -> float:
    """The x that the sum of `degrees` squared standard normals exceeds with probability `tail`."""
    low, high = 0.0, 2 * degrees - 4 * math.log(tail)
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if _tail(middle, degrees) > tail else (low, middle)
    return high
