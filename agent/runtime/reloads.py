"""Reloads of the config, which a signal or a command asks for and the main loop carries out."""

import logging
import os
import queue
import signal
from collections.abc import Callable

from agent.errors import UserError, cause_of
from agent.runtime.control import REPLY_SECONDS

log = logging.getLogger(__name__)


class Reloads:
    """`apply` changes nothing if it raises UserError or OSError."""

    def __init__(self, apply: Callable[[], None]) -> None:
        self.succeeded, self._apply = True, apply
        self._waiting: list[queue.SimpleQueue[str | None]] = []

    def run(self) -> None:
        """On the main loop, at SIGHUP."""
        waiting, self._waiting, failure = self._waiting, [], None
        try:
            self._apply()
        except (UserError, OSError, MemoryError) as error:
            failure = f"the reload failed, and the earlier config stays: {cause_of(error)}"
        self.succeeded = not failure
        log.log(logging.ERROR if failure else logging.INFO, "%s", failure or "reloaded the config")
        for answer in waiting:
            answer.put(failure)

    def request(self) -> None:
        """From another thread. Raises UserError if the config is refused."""
        self._waiting.append(answer := queue.SimpleQueue[str | None]())
        os.kill(os.getpid(), signal.SIGHUP)
        try:
            failure = answer.get(timeout=REPLY_SECONDS / 2)
        except queue.Empty:
            failure = "the main loop does not answer"
        if failure:
            raise UserError(failure)
