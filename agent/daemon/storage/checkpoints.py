"""When the state is saved: once an interval, and about once more to keep an incident or the warm-up."""

import logging
import math
import time
from collections.abc import Callable

from agent.daemon.storage.folder import StateFolder
from agent.pipeline import State
from agent.runtime.worker import Worker

RETRY_SECONDS = 60
SETTLE_SECONDS = 3  # Time enough to name an incident's processes.
EXIT_SECONDS = 20

log = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, folder: StateFolder, state: Callable[[], State], interval: float) -> None:
        self.interval, self._folder, self._state = interval, folder, state
        self._worker = Worker("checkpoints", backlog=1)
        self._last_save, self._next_extra = time.monotonic(), -math.inf
        self._extra_at: float | None = None

    def save(self) -> None:
        self._last_save, self._extra_at = time.monotonic(), None
        # A job that is waiting already will take the newest state, so a full backlog loses nothing.
        self._worker.submit(lambda: self._folder.save(self._state()))

    def save_if_due(self, has_news: bool) -> None:
        now = time.monotonic()
        if has_news and self._extra_at is None:
            self._extra_at = max(now + SETTLE_SECONDS, self._next_extra)
        wait = self.interval if self._folder.save_succeeded else min(self.interval, RETRY_SECONDS)
        if now >= self._last_save + wait:
            self.save()
        elif self._extra_at is not None and now >= self._extra_at:
            # One unused turn is kept, so that an incident soon after the warm-up is saved too.
            self._next_extra = max(self._next_extra + self.interval, now)
            self.save()

    def finish(self) -> None:
        self.save()
        if not self._worker.finish(EXIT_SECONDS):
            log.error("gave up saving the state after %ds: the disk does not answer", EXIT_SECONDS)
