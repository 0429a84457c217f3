"""Work waits."""

from collections.abc import Sequence
from functools import cached_property
from math import isnan, nan

import numpy as np

from agent.frame import Array
from agent.incidents.incident import Tier
from agent.stats.windows import mean, median
from agent.verdict.harm.gauge import Finding, Gauge, middle, tier_of
from agent.verdict.harm.timeline import DAY_HOURS

MOST = 0.8  # Of the window. A harm begins when this much is above the limit, and ends when this much is calm.
CALM = 0.75  # As a share of the limit.
BUSY_QUANTILE = 0.8  # A host is busy by nature at the level that it keeps up for five hours on most days.
HEAVY_WORK = 3  # Times the usual work. Whoever asks for that much waits on healthy hardware too.


class Saturation(Gauge):
    """Catches a level that stays over its limit. Misses a fault that comes with far more work, like a backup.

    With `times_usual`, the limits rise on a host that is busy by nature, once it is four hours old.
    """

    kind = "saturation"

    def is_suspect(self, lows: Sequence[float], highs: Sequence[float]) -> bool:
        high = highs[self.place]
        return high > min(self.warning_above, self.critical_above) and not high <= self._least_limit

    def assess(self, ticks: Array, before: Finding | None) -> Finding | None:
        if not before and self._is_heavy_work(ticks):
            return None
        # A host that has never been otherwise is busy by nature too, so a young host has nothing to hold.
        usual = before.usual if before and not isnan(before.usual) else self._least_limit
        lift = float(np.fmax(1, usual / max(min(self.warning_above, self.critical_above), 1e-300)))
        window, warning, critical = (
            ticks[-self.window :, self.place],
            self.warning_above * lift,
            self.critical_above * lift,
        )

        def holds(limit: float, tier: Tier) -> bool:
            if before and before.tier >= tier:
                return int(np.count_nonzero(window <= CALM * limit)) < MOST * len(window)
            return int(np.count_nonzero(window > limit)) >= MOST * len(window)

        if not (tier := tier_of(holds(warning, Tier.WARNING), holds(critical, Tier.CRITICAL))):
            return None
        seen = float(np.fmax(median(window[:, None])[0], before.seen if before else nan))
        return Finding(tier, seen, critical if tier == Tier.CRITICAL else warning, usual)

    @cached_property
    def _least_limit(self) -> float:
        return self.settings.times_usual * self._busy_level(self.place) if self.settings.times_usual else 0

    @cached_property
    def _usual_work(self) -> float:
        return sum(self._busy_level(place) for place in self.work)

    def _busy_level(self, place: int) -> float:
        """NaN while the feature is young."""
        if (hours := self.timeline.last_week(self.timeline.means, place)) is None:
            return nan
        days = np.array_split(hours, max(1, len(hours) // DAY_HOURS))
        return middle([np.sort(day)[int(BUSY_QUANTILE * len(day))] for day in days])

    def _is_heavy_work(self, ticks: Array) -> bool:
        if not self.work:
            return False
        work = ticks[:, self.work].sum(1, keepdims=True)
        usual = median(work)[0] if isnan(self._usual_work) else self._usual_work
        return bool(mean(work[-self.window :])[0] > HEAVY_WORK * usual)
