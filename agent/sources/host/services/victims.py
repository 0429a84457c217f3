"""Whom the OOM killer took, where the victim is gone and only a count is left."""

from collections.abc import Sequence
from math import isnan, nan
from typing import NamedTuple

NEAR_LIMIT = 0.5
LARGE = 0.05  # Of the host's memory. The killer takes the largest, and a host has few of this size.


class Departed(NamedTuple):
    """As it was last seen. One that came and went between two readings has only a name."""

    name: str
    host_ratio: float = nan  # Of memory.
    limit_ratio: float = nan  # NaN without a limit.


def victim_among(departed: Sequence[Departed], was_at_a_limit: bool) -> str | None:
    """None where it could have been any of several."""
    if was_at_a_limit:
        with_limit = [each for each in departed if isnan(each.host_ratio) or not isnan(each.limit_ratio)]
        departed = with_limit or departed  # The limit may be their slice's.
        likely = [(each.limit_ratio, each.name) for each in departed if each.limit_ratio >= NEAR_LIMIT]
    else:
        likely = [(each.host_ratio, each.name) for each in departed if each.host_ratio >= LARGE]
    if likely:
        return max(likely)[1]
    names = {each.name for each in departed}
    return names.pop() if len(names) == 1 else None
