"""A level heads for its ceiling. All is reckoned in *room*: the share of the ceiling that is still free."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import inf, isnan, nan

import numpy as np

from agent.frame import Array
from agent.incidents.incident import Tier
from agent.schema import DAY, HOUR, MINUTE
from agent.verdict.harm.gauge import Finding, Gauge, middle, tier_of

# A forecast counts with less room than this, and less time: a long weekend, or too little for a ticket.
WARNING_ROOM, WARNING_TIME = 0.3, 3 * DAY
CRITICAL_ROOM, CRITICAL_TIME = 0.15, 4 * HOUR
NEARLY_FULL, FULL = 0.03, 0.01  # These need no forecast, and the second no past either.
USED_UP = 0.5  # Of the room that usual peaks leave. Short of that, the host is where it has often been.
LEAST_USUAL = 0.25  # Of the room at the usual level, so that peaks that end in a crash never become usual.
UNREST = 2  # Peaks that jump about leave less room than they show: by this many of their usual steps.
RELIEF, RELIEF_TIME = 1.5, 5 * MINUTE  # A harm ends with this many times the room that would begin it.

LEG_MINUTES, LEG_HOURS = (0.5, 1, 2, 3, 5, 8, 13, 20, 30, 40), (1, 2, 3, 5, 8, 12, 18, 24)
SAWTOOTH = 30 * MINUTE  # A garbage collector frees within this, so a rise counts only beyond the last peak.
EVENNESS, PACE = 0.3, 0.6  # Each leg rises by this share of their mean, and the last by this of the first.
FORESIGHT = 2  # A rise is believed for this many times as long as it has been seen.
LEAST_STANDING = 10 * MINUTE


class Exhaustion(Gauge):
    """Catches a leak of minutes or of days. Misses one that is slower than the week, until it is nearly full.

    A forecast stands for half of the time that it gave, since a real leak slows down near the top.
    """

    kind = "exhaustion"
    holds_in_maintenance = True

    @property
    def ceiling(self) -> float:
        return self.settings.ceiling or inf

    def is_suspect(self, lows: Sequence[float], highs: Sequence[float]) -> bool:
        room = 1 - highs[self.place] / self.ceiling
        return room <= WARNING_ROOM and (room <= FULL or not room > USED_UP * self._learned_room)

    def assess(self, ticks: Array, before: Finding | None) -> Finding | None:
        rooms = 1 - ticks[:, self.place] / self.ceiling
        if isnan(room := rooms.item(-1)):
            return before
        usual = before.usual if before else self._room_before(rooms)
        warning_room, critical_room, nearly_full = (
            max(min(limit, USED_UP * usual), FULL) for limit in (WARNING_ROOM, CRITICAL_ROOM, NEARLY_FULL)
        )
        left = min(self._forecasts(rooms), default=inf) if FULL < room <= warning_room else inf
        is_near = room <= critical_room and left <= CRITICAL_TIME
        # One sample at the top may be a passing peak.
        is_full = not (rooms[-self.timeline.ticks_in(2 * MINUTE) :] > nearly_full).any()
        tier = tier_of(left <= WARNING_TIME, is_near or is_full)

        seen = max(ticks.item(-1, self.place), before.seen if before else -inf)
        standing = self.timeline.ticks_in(max(left / 2 if left < inf else 0, LEAST_STANDING))
        found = Finding(tier, seen, self.ceiling, usual, left if left < inf else nan, standing)
        if not before or tier >= before.tier:
            return found if tier else None
        least_room = np.fmin.reduce(rooms[-self.timeline.ticks_in(RELIEF_TIME) :])
        if least_room > RELIEF * (critical_room if before.tier == Tier.CRITICAL else warning_room):
            return found if tier else None
        if before.ticks_to_stand <= 0 and least_room > RELIEF * nearly_full:
            return found if tier else None
        return before._replace(seen=seen, ticks_to_stand=before.ticks_to_stand - 1)

    @cached_property
    def _learned_room(self) -> float:
        """NaN while the feature is young."""
        timeline = self.timeline
        highs, means = (timeline.last_week(table, self.place) for table in (timeline.highs, timeline.means))
        if highs is None or means is None:
            return nan
        return _usual_room(1 - highs / self.ceiling, 1 - means / self.ceiling)

    def _room_before(self, rooms: Array) -> float:
        known = rooms[rooms == rooms]
        return _usual_room(known, known) if isnan(self._learned_room) else self._learned_room

    def _forecasts(self, rooms: Array) -> Iterator[float]:
        """The seconds left, by each span over which the peaks have risen steadily."""
        timeline, room = self.timeline, rooms.item(-1)
        memory = timeline.ticks_in(SAWTOOTH)
        for leg in {max(2, timeline.ticks_in(minutes * MINUTE)) for minutes in LEG_MINUTES}:
            yield _seconds_left(room, _marks(rooms, leg, memory), leg * timeline.tick_seconds)
        for hours, marks in self._hourly_marks.items():
            yield _seconds_left(room, marks, hours * HOUR)

    @cached_property
    def _hourly_marks(self) -> dict[int, list[float]]:
        rooms = 1 - self.timeline.peaks[:, self.place] / self.ceiling
        return {hours: _marks(rooms, hours, hours) for hours in LEG_HOURS}


def _usual_room(at_peaks: Array, at_levels: Array) -> float:
    days = np.array_split(at_peaks, min(7, len(at_peaks)))  # A past of less than a week is cut in as many.
    unrest = middle(np.abs(np.diff(at_peaks, prepend=at_peaks[0])))
    return max(middle([day.min() for day in days]) - UNREST * unrest, LEAST_USUAL * middle(at_levels))


def _marks(rooms: Array, leg: int, memory: int) -> list[float]:
    """The least room within `memory` entries, as three legs began and as the last one ended."""
    ends = (max(len(rooms) - legs * leg, 0) for legs in (3, 2, 1, 0))
    return [float(np.fmin.reduce(rooms[max(end - memory, 0) : end], initial=nan)) for end in ends]


def _seconds_left(room: float, marks: list[float], leg_seconds: float) -> float:
    """Infinite unless it rose in every leg, as a step does not, and kept its pace, as a cache does not."""
    rises, whole = [earlier - later for earlier, later in pairwise(marks)], marks[0] - marks[-1]
    is_steady = (
        all(rise > 0 and rise >= EVENNESS * whole / 3 for rise in rises) and rises[-1] >= PACE * rises[0]
    )
    return room / whole * 3 * leg_seconds if is_steady and room <= FORESIGHT * whole else inf
