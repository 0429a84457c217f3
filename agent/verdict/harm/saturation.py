"""Work waits."""

from collections.abc import Sequence
from functools import cached_property
from math import inf, isnan, nan

import numpy as np

from agent.frame import Array, Mask
from agent.incidents.incident import Tier
from agent.stats.windows import mean, median
from agent.verdict.harm.gauge import Finding, Gauge, bridged, middle, tier_of
from agent.verdict.harm.timeline import DAY_HOURS

MOST = 0.8  # Of the window. A harm begins when this much is above the limit, and ends when this much is calm.
BURSTY, BURSTY_WINDOWS = 0.5, 4  # It also begins with this share of that many windows.
CALM = 0.75  # As a share of the limit.
BUSY_QUANTILE = 0.8  # A host is busy by nature at the level that it keeps up for five hours on most days.
CRITICAL_LIFT = 1.5  # Of the critical limit over the warning's, where that has risen.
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
        if not before and (self._is_heavy_work(ticks) or self.is_in_grace(ticks)):
            return None
        if before and self._was_always_busy and self._least_limit > np.fmax(before.usual, 0):
            before = None  # It is judged afresh by what has been learned since.
        usual = before.usual if before else self._least_limit
        warning, critical = self._limits(usual)
        longer = bridged(ticks[-BURSTY_WINDOWS * self.window - 1 :, self.place])
        window = longer[-self.window :]

        def holds(limit: float, tier: Tier) -> bool:
            if before and before.tier >= tier:
                return _share(window <= CALM * limit) < MOST
            return _share(window > limit) >= MOST or (window[-1] > limit and _share(longer > limit) > BURSTY)

        if not (tier := tier_of(holds(warning, Tier.WARNING), holds(critical, Tier.CRITICAL))):
            return None
        seen = float(np.fmax(mean(window), before.seen if before else nan))
        return Finding(tier, seen, critical if tier == Tier.CRITICAL else warning, usual)

    def most_to_learn(self, found: Finding) -> float:
        """So the limits rise by steps, and only where the load comes back on most days."""
        warning, critical = self._limits(found.usual)
        return inf if self._was_always_busy else critical if critical < inf else CRITICAL_LIFT * warning

    def _limits(self, usual: float) -> tuple[float, float]:
        warning, critical = np.fmax([self.warning_above, self.critical_above], [usual, CRITICAL_LIFT * usual])
        return float(warning), float(critical)

    @cached_property
    def _was_always_busy(self) -> bool:
        """Then there is no better past to hold on to."""
        timeline, limit = self.timeline, min(self.warning_above, self.critical_above)
        return not (np.fmin(timeline.lows[:, self.place], timeline.means[:, self.place]) <= limit).any()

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
        return bool(mean(work[-self.window :])[0] > max(HEAVY_WORK * usual, self.settings.idle_below or 0))


def _share(holds: Mask) -> float:
    return int(np.count_nonzero(holds)) / len(holds)
