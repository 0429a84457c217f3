"""Times as a page writes them: in one zone, which it names."""

import math
from dataclasses import dataclass

from agent.schema import DAY, HOUR, MINUTE
from agent.text import local, local_time, zoned_time

TICK_STEPS = (
    *(unit * count for unit in (1, MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(HOUR * count for count in (1, 2, 3, 6, 12)),
    *(DAY * count for count in (1, 2, 4, 7, 14, 28, 56, 112, 364)),
)
MOST_TICKS = 4.5  # Their labels must fit side by side on a phone.


@dataclass(frozen=True)
class Clock:
    zone: str | None = None
    is_timed: bool = True  # If not, times are the numbers of rows.

    def moment(self, time: float) -> str:
        return zoned_time(time, self.zone) if self.is_timed else f"row {time:.0f}"

    def following(self, time: float, earlier: float) -> str:
        """Without the date, if that is the earlier time's."""
        (day, _, rest), earlier_day = self.moment(time).partition(" "), self.moment(earlier).partition(" ")[0]
        return rest if day == earlier_day else f"{day} {rest}"

    def span(self, start: float, end: float) -> str:
        if not self.is_timed:
            return f"rows {start:.0f} to {end:.0f}"
        return f"{local_time(start, self.zone)} to {self.following(end, start)}"

    def points(self, times: list[float]) -> list[str]:
        """Each by itself, as for a cursor."""
        if not self.is_timed:
            return list(map(self.moment, times))
        form = "%b %-d %H:%M:%S %Z" if times and times[-1] - times[0] > DAY / 2 else "%H:%M:%S %Z"
        return [local(time, self.zone).strftime(form) for time in times]

    def ticks(self, start: float, end: float) -> dict[float, str]:
        least = (end - start) / MOST_TICKS
        if not self.is_timed:
            step = max(1, round(least, -math.floor(math.log10(least))))
            return {row: f"{row:.0f}" for row in _multiples(step, start, end)}
        step = next(
            (step for step in TICK_STEPS if step >= least), math.ceil(least / TICK_STEPS[-1]) * TICK_STEPS[-1]
        )
        shift = offset.total_seconds() if (offset := local(end, self.zone).utcoffset()) else 0
        return {t - shift: self._tick(t - shift, step) for t in _multiples(step, start + shift, end + shift)}

    def _tick(self, time: float, step: float) -> str:
        if step >= DAY:  # At noon, as the clocks may have changed since.
            return local(time + DAY / 2, self.zone).strftime("%b %Y" if step > 60 * DAY else "%b %-d")
        moment = local(time, self.zone)
        is_midnight = step >= HOUR and not (moment.hour or moment.minute)
        return moment.strftime("%b %-d" if is_midnight else "%H:%M" if step >= MINUTE else "%H:%M:%S")


def _multiples(step: float, start: float, end: float) -> list[float]:
    return [step * count for count in range(math.ceil(start / step), math.floor(end / step) + 1)]
