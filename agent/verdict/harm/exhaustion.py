"""A level heads for its ceiling. All is reckoned in *room*: the share of the ceiling that is still free."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import inf, isnan, nan, sqrt

import numpy as np

from agent.frame import Array
from agent.incidents.incident import Tier
from agent.schema import DAY, HOUR, MINUTE
from agent.verdict.harm.gauge import Finding, Gauge, middle, tier_of
from agent.verdict.harm.timeline import WEEK_HOURS

# A forecast counts with less room than this, and less time: a long weekend, or too little for a ticket.
WARNING_ROOM, WARNING_TIME = 0.3, 3 * DAY
CRITICAL_ROOM, CRITICAL_TIME = 0.15, 4 * HOUR
NEARLY_FULL, FULL = 0.03, 0.01  # These need no forecast, and the second no past either.
GRACE_ROOM = 0.1  # A new heap or cache fills at an even pace, and is sized to stop short of this.
FULL_FOR = 2 * MINUTE  # One sample at the top may be a passing peak.
USED_UP = 0.5  # Of the room that usual peaks leave. Short of that, the host is where it has often been.
LEAST_USUAL = 0.25  # Of the room at the usual level, so that peaks that end in a crash never become usual.
AROUND_LAST_WEEK = WEEK_HOURS + np.arange(-3, 4)
RELIEF, RELIEF_TIME = 1.5, 5 * MINUTE  # A harm ends with this many times the room that would begin it.

LEG_MINUTES, LEG_HOURS = (0.5, 1, 2, 3, 5, 8, 13, 20, 30, 40), (1, 2, 3, 5, 8, 12, 18, 24)
SAWTOOTH = 30 * MINUTE  # A garbage collector frees within this, so a rise counts only beyond the last peak.
EVENNESS = 0.3  # A rise is seen in three legs, each of which must have this share of their mean.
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
        rooms, ticks_in = 1 - ticks[:, self.place] / self.ceiling, self.timeline.ticks_in
        if isnan(room := rooms.item(-1)):
            return before
        usual = before.usual if before else self._room_before(rooms)
        warning_room, critical_room, nearly_full = (
            max(min(limit, USED_UP * usual), FULL) for limit in (WARNING_ROOM, CRITICAL_ROOM, NEARLY_FULL)
        )
        if self.is_in_grace(ticks):
            warning_room, critical_room = min(warning_room, GRACE_ROOM), FULL
        left = self._forecast(rooms) if 0 < room <= warning_room else nan
        is_full = not (rooms[-ticks_in(FULL_FOR) :] > nearly_full).any()
        tier = tier_of(left <= WARNING_TIME, is_full or (room <= critical_room and left <= CRITICAL_TIME))
        ticks_to_stand = ticks_in(float(np.fmax(left / 2, LEAST_STANDING))) if tier else 0
        found = Finding(tier, ticks.item(-1, self.place), self.ceiling, usual, left, ticks_to_stand)
        if before:
            least_room = np.fmin.reduce(rooms[-ticks_in(RELIEF_TIME) :])
            began_at = critical_room if before.tier == Tier.CRITICAL else warning_room
            if least_room <= RELIEF * began_at and (
                tier or before.ticks_to_stand > 0 or least_room <= nearly_full
            ):
                found = _renewed(before, found)
        return found if found.tier else None

    def most_to_learn(self, found: Finding) -> float:
        """A peak that stayed short of the top may be a backup's, and so becomes usual."""
        return nan if found.seen >= (1 - NEARLY_FULL) * self.ceiling else inf

    @cached_property
    def _learned_room(self) -> float:
        """NaN while the feature is young."""
        timeline = self.timeline
        highs, means = (timeline.last_week(table, self.place) for table in (timeline.highs, timeline.means))
        if highs is None or means is None:
            return nan
        a_week_ago = np.fmax.reduce(timeline.hours_ago(timeline.highs, self.place, AROUND_LAST_WEEK))
        return _usual_room(1 - highs / self.ceiling, 1 - means / self.ceiling, 1 - a_week_ago / self.ceiling)

    def _room_before(self, rooms: Array) -> float:
        known = rooms[rooms == rooms]
        return _usual_room(known, known) if isnan(self._learned_room) else self._learned_room

    def _forecast(self, rooms: Array) -> float:
        """The median of the seconds left by each span over which the peaks have risen steadily, or NaN."""
        timeline, room = self.timeline, rooms.item(-1)
        legs = {max(2, timeline.ticks_in(minutes * MINUTE)) for minutes in LEG_MINUTES}
        if room > FORESIGHT * (np.fmax.reduce(rooms) - np.fmin.reduce(rooms)):
            legs.clear()  # None of them would be believed.
        spans = [
            (leg * timeline.tick_seconds, _marks(rooms, leg, timeline.ticks_in(SAWTOOTH))) for leg in legs
        ]
        forecasts = [_seconds_left(room, marks, leg) for leg, marks in (*spans, *self._hourly_spans)]
        return middle([left for left in forecasts if left < inf] or [nan])

    @cached_property
    def _hourly_spans(self) -> list[tuple[float, list[float]]]:
        rooms = 1 - self.timeline.peaks[:, self.place] / self.ceiling
        return [(hours * HOUR, _marks(rooms, hours, hours)) for hours in LEG_HOURS]


def _renewed(before: Finding, found: Finding) -> Finding:
    """It keeps its tier for as long as it stands."""
    ticks_to_stand = max(found.ticks_to_stand, before.ticks_to_stand - 1)
    return (found if found.tier else before)._replace(
        tier=max(found.tier, before.tier), ticks_to_stand=ticks_to_stand
    )


def _usual_room(at_peaks: Array, at_levels: Array, a_week_ago: float = nan) -> float:
    days = np.array_split(at_peaks, min(7, len(at_peaks)))  # A past of less than a week is cut in as many.
    # Peaks that jump about will set new records by chance, so they leave less room than they show.
    unrest = middle(np.abs(np.diff(at_peaks, 2))) if len(at_peaks) > 2 else 0
    at_usual_peak = float(np.fmin(middle([day.min() for day in days]), a_week_ago))
    return max(at_usual_peak - unrest, LEAST_USUAL * middle(at_levels))


def _marks(rooms: Array, leg: int, memory: int) -> list[float]:
    """The least room within `memory` entries, as three legs began and as the last one ended."""
    ends = (max(len(rooms) - legs * leg, 0) for legs in (3, 2, 1, 0))
    return [float(np.fmin.reduce(rooms[max(end - memory, 0) : end], initial=nan)) for end in ends]


def _seconds_left(room: float, marks: list[float], leg_seconds: float) -> float:
    """Infinite for a rise that is too small to tell, that is a step, or that is levelling off."""
    first, second, last = rises = [earlier - later for earlier, later in pairwise(marks)]
    whole = sum(rises)
    if not (room <= FORESIGHT * whole and min(rises) >= EVENNESS * whole / 3):
        return inf
    # If each further leg rose by this share of the one before, as a cache's does, would it still get there?
    pace = min(last / second, sqrt(last / first))
    return room / whole * 3 * leg_seconds if last * pace >= room * (1 - pace) else inf
