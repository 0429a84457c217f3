"""Reboots, known by a feature that counts the seconds since the last one."""

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array, Mask, Rows
from agent.saved import shared
from agent.schema import MINUTE

SETTLING = 10 * MINUTE  # Services start, caches fill and traffic returns.
BLUR = MINUTE  # An uptime may be this much older than its sample.


class Boots:
    first_sample: float = shared("first_sample")  # A boot before it interrupted nothing that was learned.
    latest: float = shared("latest")  # When the last reboot was.

    def __init__(self, features: FeatureSet) -> None:
        uptimes = (place for place, feature in enumerate(features.settings.values()) if feature.is_uptime)
        self._place = next(uptimes, None)
        self.first_sample = self.latest = np.nan
        self._news: list[float] = []

    def settling(self, rows: Rows) -> Mask | None:
        """The rows that closely follow a reboot, or None if there are none."""
        if np.isnan(self.first_sample):
            self.first_sample = rows.times.item(0)
        if self._place is None or not np.count_nonzero(is_early := self.uptimes(rows) < SETTLING):
            return None
        booted_at = rows.times - self.uptimes(rows)
        is_settling: Mask = is_early & (booted_at > self.first_sample + BLUR)
        for time in booted_at[is_settling].tolist():
            if not abs(time - self.latest) <= BLUR:
                self.latest = time
                self._news.append(time)
        return is_settling

    def uptimes(self, rows: Rows) -> Array:
        return rows.raw[:, self._place]

    def take_news(self) -> list[float]:
        """The times of the reboots that were found since the last call."""
        news, self._news = self._news, []
        return news
