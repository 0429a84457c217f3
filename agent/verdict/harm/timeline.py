"""The past that harm is judged by: the last hours in ticks of 15 seconds, and the last two weeks in hours."""

import numpy as np

from agent.frame import Array, Singles, singles
from agent.learning.context import Context
from agent.saved import per_feature, shared, step_free
from agent.schema import HOUR, MINUTE
from agent.stats.windows import extended, mean

TICK = 15.0  # Or one sample, if that is longer. Stalls and load are read no more often.
TICKS_SPAN = 2.5 * HOUR
LULL = 5 * MINUTE  # An hour's low is its lowest mean over this long, which a restart of a service is not.
DAY_HOURS, WEEK_HOURS, LEARNED_HOURS, PEAK_HOURS = 24, 168, 336, 96
FEWEST_HOURS = 4  # Until then a feature is young.


class Timeline:
    open_tick: Array = per_feature("open_tick")  # Its samples so far.
    ticks: Array = per_feature("ticks")  # Their means, oldest first. Time without samples is NaN.
    ticks_this_hour: int = shared("ticks_this_hour")
    hour: int = step_free(shared("hour"))  # Local hours since 1970.
    hour_is_spoiled: bool = shared("hour_is_spoiled")  # By maintenance.
    peaks: Array = step_free(per_feature("peaks"))  # Of the last hours, oldest first, learned or not.
    # What was learned of each hour of the fortnight, at `hour` modulo their number.
    lows: Singles = step_free(per_feature("lows"))
    means: Singles = step_free(per_feature("means"))
    highs: Singles = step_free(per_feature("highs"))

    def __init__(self, context: Context) -> None:
        self.tick_rows, self.is_frozen = context.rows(TICK), context.learning.frozen
        self.tick_seconds = self.tick_rows * context.step
        self.length = max(self.ticks_in(TICKS_SPAN), 4)
        self.open_tick, self.ticks = np.empty((0, context.width)), self._gap(self.length, context.width)
        self.ticks_this_hour, self.hour, self.hour_is_spoiled = 0, 0, False
        self.peaks = self._gap(PEAK_HOURS, context.width)
        self.lows, self.means, self.highs = np.full((3, LEARNED_HOURS, context.width), np.nan, np.float32)

    def ticks_in(self, seconds: float) -> int:
        return max(1, round(seconds / self.tick_seconds))

    def add(self, rows: Array) -> tuple[range, Array]:
        """Gives the rows that complete a tick, and the ticks: `length` earlier ones, and then those."""
        ends = range(self.tick_rows - len(self.open_tick) - 1, len(rows), self.tick_rows)
        rows, complete = np.concatenate([self.open_tick, rows]), len(ends) * self.tick_rows
        self.open_tick, ticks = rows[complete:], self.ticks
        if ends:
            new = mean(rows[:complete].reshape(len(ends), self.tick_rows, -1).swapaxes(0, 1))
            ticks = self._append(new)
        return ends, ticks

    def skip(self, seconds: float) -> None:
        """Nothing was sampled for this long."""
        if count := min(round(seconds / self.tick_seconds), self.length):
            self._append(self._gap(count, self.ticks.shape[1]))

    def begin_hour(self, hour: int, caps: Array) -> None:
        """Of the hour that ends, each feature is learned up to its cap, and not at all if that is NaN."""
        ticks = self.ticks[max(0, len(self.ticks) - self.ticks_this_hour) :]
        high, passed = np.fmax.reduce(ticks, initial=np.nan), min(max(hour - self.hour, 1), PEAK_HOURS)
        self.peaks = np.concatenate([self.peaks[passed:], high[None], self._gap(passed - 1, len(high))])
        if len(ticks) and not (self.is_frozen or self.hour_is_spoiled):
            learned = np.minimum([np.fmin.reduce(self.lulls(ticks)), mean(ticks), high], caps)
            place = self.hour % LEARNED_HOURS
            self.lows[place], self.means[place], self.highs[place] = singles(learned)
        self.ticks_this_hour, self.hour, self.hour_is_spoiled = 0, hour, False

    def lulls(self, ticks: Array) -> Array:
        """The means of one stretch of `LULL` after another, up to the last tick."""
        size = min(self.ticks_in(LULL), len(ticks))
        return mean(ticks[len(ticks) % size :].reshape(-1, size, *ticks.shape[1:]).swapaxes(0, 1))

    def last_week(self, table: Singles, place: int) -> Array | None:
        """A feature's last 168 learned hours, newest first. None while it is young."""
        hours = self.hours_ago(table, place, np.arange(1, LEARNED_HOURS + 1))
        known = hours[hours == hours][:WEEK_HOURS]
        return known if len(known) >= FEWEST_HOURS else None

    def hours_ago(self, table: Singles, place: int, ago: np.ndarray) -> Array:
        return table[self.hour % LEARNED_HOURS - ago, place].astype(float)  # Negative places wrap around.

    def _append(self, new: Array) -> Array:
        ticks = extended(self.ticks, self.length, new)
        self.ticks, self.ticks_this_hour = ticks[-self.length :], self.ticks_this_hour + len(new)
        return ticks

    @staticmethod
    def _gap(rows: int, width: int) -> Array:
        return np.full((rows, width), np.nan)
