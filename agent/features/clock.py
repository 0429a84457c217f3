"""Unix times as the local wall clock shows them."""

from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from agent.frame import Array
from agent.text import zone_named

QUARTER_HOUR = 900  # Clocks change only at multiples of it.


class LocalClock:
    """Without a zone's name, the system's zone (`TZ`) counts."""

    def __init__(self, zone: str | None) -> None:
        tzinfo = zone_named(zone)

        @lru_cache(maxsize=4)
        def offset(quarter: float) -> float:
            moment = datetime.fromtimestamp(quarter * QUARTER_HOUR, UTC).astimezone(tzinfo)
            return (moment.replace(tzinfo=UTC) - moment).total_seconds()

        self._offset = offset

    def local(self, times: Array) -> Array:
        return times + np.array(list(map(self._offset, np.floor(times / QUARTER_HOUR).tolist())))
