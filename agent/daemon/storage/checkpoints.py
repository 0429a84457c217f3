"""When the state is saved: once an interval, about once more to keep news, and whenever an incident ends."""

import logging
import math
import time
from collections import deque
from contextlib import suppress

from agent.daemon.storage.folder import StateFolder
from agent.pipeline import State
from agent.runtime.worker import Worker
from agent.schema import DAY, HOUR

RETRY_SECONDS = 60
SETTLE_SECONDS = 3  # News often comes in a row.
EXIT_SECONDS = 20
# A state grows for two weeks, and the older it is, the less a lost hour matters.
DAILY_BYTES, LONGEST_INTERVAL = 2.5e6, 12 * HOUR

log = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, folder: StateFolder, interval: float | None) -> None:
        """Without an interval it is an hour, or on a calm host as long as keeps to `DAILY_BYTES`."""
        self.interval, self.folder = interval, folder
        self.worker = Worker("checkpoints", backlog=4)  # Shared with the caretaker, so they never race.
        self._newest: deque[State] = deque(maxlen=1)
        self._last_save, self._next_extra = time.monotonic(), -math.inf
        self._extra_at: float | None = None
        self._calm_interval = HOUR

    def save(self, state: State, wait: float = 0) -> None:
        self._newest.append(state)
        if self.worker.submit(self._write):
            self._last_save, self._extra_at = time.monotonic(), None
            self.worker.finish(wait)

    def is_due(self, has_news: bool, is_calm: bool) -> bool:
        now = time.monotonic()
        if has_news and self._extra_at is None:
            self._extra_at = max(now + SETTLE_SECONDS, self._next_extra)
        interval = self.interval or (self._calm_interval if is_calm else HOUR)
        wait = interval if self.folder.save_succeeded else min(interval, RETRY_SECONDS)
        if now >= self._last_save + wait:
            return True
        if self._extra_at is None or now < self._extra_at:
            return False
        # One unused turn is kept, so that an incident soon after the warm-up is saved too.
        self._next_extra = max(self._next_extra + (self.interval or HOUR), now)
        return True

    def finish(self, state: State) -> None:
        self.save(state)
        if self.worker.finish(EXIT_SECONDS):
            self._write()  # Where the worker had no thread, or no room for the job.
        else:
            log.error("gave up saving the state after %ds: the disk does not answer", EXIT_SECONDS)

    def _write(self) -> None:
        if self._newest:
            self.folder.save(self._newest.pop())
            with suppress(OSError):
                affordable = DAY * self.folder.file.stat().st_size / DAILY_BYTES
                self._calm_interval = min(max(affordable, HOUR), LONGEST_INTERVAL)
