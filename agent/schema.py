"""The vocabulary of settings. Settings are frozen dataclasses, and these types tell the loader their limits.

A check that spans several fields goes in `__post_init__` and raises `SettingError`.
"""

import math
from dataclasses import dataclass
from typing import Annotated

MINUTE, HOUR, DAY, WEEK = 60.0, 3600.0, 86400.0, 604800.0


class SettingError(ValueError):
    """The value under `key`, a path within the settings that raise it, is wrong."""

    def __init__(self, cause: str, *key: str) -> None:
        super().__init__(cause)
        self.key = key


@dataclass(frozen=True)
class Range:
    """Both ends are allowed, unless `exclusive`."""

    low: float = -math.inf
    high: float = math.inf
    exclusive: bool = False


class InSeconds:
    """Marks a number of seconds that users write as a duration, such as `10m`."""


class Hidden:
    """Marks a text that is never printed."""


Secret = Annotated[str, Hidden]
Duration = Annotated[float, InSeconds, Range(0, 3650 * DAY)]
PositiveDuration = Annotated[float, InSeconds, Range(0, 3650 * DAY, exclusive=True)]
Positive = Annotated[float, Range(0, exclusive=True)]
NonNegative = Annotated[float, Range(0)]
Probability = Annotated[float, Range(0, 1, exclusive=True)]
