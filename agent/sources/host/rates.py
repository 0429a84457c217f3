"""Counters into rates. Whatever cannot be trusted is missing, never a spike."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from math import inf, nan
from operator import sub

from agent.sources.host.collector import Context

Counters = Mapping[str, Sequence[float]]


class Rates[Content]:
    """`read` gives what `parse` makes into a group of counters for each device."""

    def __init__(
        self, read: Callable[[], Content], parse: Callable[[Content], Counters], context: Context
    ) -> None:
        self._read, self._parse, self._clock = read, parse, context.clock
        self._shortest = context.period / 4
        self.counters: Counters = {}
        self._time, self._doubt = -inf, 0.0
        self._fallen: set[str] = set()
        self._fetched: deque[tuple[float, float, Content]] = deque()

    def fetch(self) -> None:
        """Take a reading now, for a later call of `per_second`."""
        start, content = self._clock(), self._read()
        # The process may be stopped in mid-read, and then nobody knows when the counters stood so.
        if (doubt := self._clock() - start) > self._shortest:
            start += doubt
            content = self._read()
            doubt = self._clock() - start
        self._fetched.append((start, doubt, content))

    def per_second(self) -> dict[str, list[float]]:
        """The average since the last reading, however long ago: the kernel counts on through a freeze.

        A device seen for the first time has no entry; one whose counters were reset has NaNs.
        """
        if not self._fetched:
            self.fetch()
        start, doubt, content = self._fetched.popleft()
        if start - self._time < self._shortest:
            return {}
        counters = self._parse(content)
        elapsed = start - self._time
        is_timed = doubt + self._doubt < elapsed / 2
        before, self.counters, self._time, self._doubt = self.counters, counters, start, doubt

        rates, fallen = {}, self._fallen
        for device, now in counters.items():
            if device not in before:
                if before and not any(now):
                    fallen.add(device)  # It may be back from an absence, and about to resume.
                continue
            steps = [step / elapsed for step in map(sub, now, before[device], strict=True)]
            is_sound = is_timed
            if min(steps) < 0:
                fallen.add(device)
                is_sound = False
            elif device in fallen and any(steps):  # A counter can read 0 for a while and then resume.
                fallen.remove(device)
                is_sound = False
            rates[device] = steps if is_sound else [nan] * len(steps)
        if fallen:
            fallen.intersection_update(counters)
        return rates
