"""Work has stopped."""

from collections.abc import Sequence
from functools import cached_property
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from agent.frame import Array
from agent.incidents.incident import Tier
from agent.schema import DAY, HOUR, MINUTE
from agent.stats.windows import mean
from agent.verdict.harm.gauge import Finding, Gauge, bridged
from agent.verdict.harm.timeline import DAY_HOURS, WEEK_HOURS

STOPPED = 0.1  # Of the least that this time of day has seen in a week.
STOPPED_AT_FIRST = 0.2  # Of the least of all, until this time of day is known.
MISSED, MISSED_FOR = 0.4, 30 * MINUTE  # Of the least that this hour has seen in both past weeks.
BELOW_YESTERDAY = 0.75  # So a holiday is told on its first day alone.
BACK = 0.5
ACCEPT_AFTER = DAY
AROUND_THIS_HOUR = DAY_HOURS * np.arange(1, 8)[:, None] + [-1, 0, 1]


class Floor(NamedTuple):
    usual: float  # NaN if it is unknown.
    limit: float
    ticks: int  # For which the work must be below the limit.


class Silence(Gauge):
    """Catches a service that dies, and a morning whose load never comes. Misses one among busier neighbours.

    It may be planned, so it is only a warning, and after a day it is the new normal.
    """

    kind = "silence"

    def is_suspect(self, lows: Sequence[float], highs: Sequence[float]) -> bool:
        if isnan(self._daily.usual):
            return not isnan(lows[self.place])
        return any(
            lows[self.place] < floor.limit and self._is_work(floor) for floor in (self._daily, self._weekly)
        )

    def assess(self, ticks: Array, before: Finding | None) -> Finding | None:
        column = ticks[:, self.place]
        level = float(mean(column[-self.window :]))
        if before:
            return self._prolong(before, level)
        for floor in self._young(column) if isnan(self._daily.usual) else self._daily, self._weekly:
            # With a gap in it the plain mean is NaN, since a host that has just booted is not yet at work.
            if (
                self._is_work(floor)
                and level < floor.limit
                and bridged(column[-floor.ticks - 1 :]).mean() < floor.limit
            ):
                return Finding(Tier.WARNING, level, floor.usual, floor.usual, nan, self._patience(column))
        return None

    def is_excused(self, found: Finding, level: float) -> bool:
        """Until the work that was left stops too."""
        return found.seen >= STOPPED * level or level <= (self.settings.idle_below or 0)

    def _prolong(self, before: Finding, level: float) -> Finding | None:
        # Work that is back at night need not reach the day's level. Toward the end, yesterday is the silence.
        is_early = before.ticks_to_stand > self.timeline.ticks_in(2 * HOUR)
        now = np.fmin.reduce([self._around_this_hour if is_early else nan, before.usual])
        if before.ticks_to_stand <= 0 or level > max(BACK * now, 2 * before.seen):
            return None
        return before._replace(seen=min(before.seen, level), ticks_to_stand=before.ticks_to_stand - 1)

    def _patience(self, column: Array) -> int:
        """The ticks until it is the new normal. A young host's first minutes may have been the odd ones."""
        is_young = isnan(self._daily.usual)
        return int(np.count_nonzero(column == column)) if is_young else self.timeline.ticks_in(ACCEPT_AFTER)

    def _is_work(self, floor: Floor) -> bool:
        return floor.usual > (self.settings.idle_below or 0)

    @cached_property
    def _around_this_hour(self) -> float:
        lows = self.timeline.hours_ago(self.timeline.lows, self.place, AROUND_THIS_HOUR)
        return float(np.fmin.reduce(lows, axis=None))

    @cached_property
    def _daily(self) -> Floor:
        if not isnan(low := self._around_this_hour):
            return Floor(low, STOPPED * low, self.window)
        lows = self.timeline.last_week(self.timeline.lows, self.place)
        return self._first_floor(nan if lows is None else lows.min())

    @cached_property
    def _weekly(self) -> Floor:
        ago = np.array([DAY_HOURS, WEEK_HOURS, 2 * WEEK_HOURS])
        yesterday, *weeks = self.timeline.hours_ago(self.timeline.lows, self.place, ago)
        usual = float(np.min(weeks))
        limit = float(np.minimum(MISSED * usual, BELOW_YESTERDAY * yesterday))
        return Floor(usual, limit, max(self.window, self.timeline.ticks_in(MISSED_FOR)))

    def _young(self, column: Array) -> Floor:
        """From the ticks before those in question, if there are ten minutes of them."""
        lulls = self.timeline.lulls(column[: max(1, len(column) - 2 * self.window)])
        known = lulls[lulls == lulls]
        return self._first_floor(known.min() if len(known) > 1 else nan)

    def _first_floor(self, low: float) -> Floor:
        return Floor(float(low), STOPPED_AT_FIRST * low, self.window)
