"""The main loop of a service."""

import os
import signal
import time
from collections.abc import Callable

from agent.runtime.signals import Signals
from agent.runtime.systemd import notify


class Schedule:
    """Ticks on the monotonic clock until SIGTERM or SIGINT."""

    def __init__(self, interval: float) -> None:
        self.interval, self.missed_ticks = interval, 0
        self._last_tick = time.monotonic()
        # The watchdog hears from this loop alone, thrice in its period, however long the interval is.
        self._ping_every = int(os.environ.get("WATCHDOG_USEC", 0)) / 3e6 or float("inf")
        self._next_ping = self._last_tick + self._ping_every

    def is_ticking(self) -> bool:
        return time.monotonic() - self._last_tick < max(30, 3 * self.interval)

    def run(
        self,
        signals: Signals,
        tick: Callable[[float], None],
        reload: Callable[[], None],
        first_after: float = 0,
    ) -> None:
        """`tick` is given the Unix time at which it was due. Ticks that were missed are not made up for."""
        due = time.monotonic() + first_after
        while True:
            if caught := signals.wait(min(due, self._next_ping) - time.monotonic()):
                if set(caught) != {signal.SIGHUP}:
                    return notify("STOPPING=1")
                reload()
            now = time.monotonic()
            if now >= self._next_ping:
                notify("WATCHDOG=1")
                self._next_ping = now + self._ping_every
            if now < due:
                continue
            if missed := round((now - due) / self.interval):
                self.missed_ticks, due = self.missed_ticks + missed, now
            self._last_tick = now
            tick(round(1000 * (time.time() - (now - due))) / 1000)
            due += self.interval
