"""A client for long jobs: it waits its turn, and backs off from a server that is busy or away."""

import multiprocessing
import random
import sys
import time

from agent.sources.prometheus.client import Prometheus, PrometheusSettings, UnavailableError
from agent.sources.prometheus.reply import Reply
from agent.text import printable

WAITS = (1, 3, 9, 27)  # Seconds. Together they outlast most restarts.
LONGEST_WAIT = 120  # Whatever the server asks for.


class Turns:
    """For the requests of this process and those forked from it."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.renew()

    def renew(self) -> None:
        """A process that was killed never gives its turn back."""
        self.semaphore = multiprocessing.get_context("fork").Semaphore(self.count)


class PatientPrometheus(Prometheus):
    def __init__(self, settings: PrometheusSettings, turns: Turns) -> None:
        super().__init__(settings)
        self._turns, self._has_answered, self._has_told = turns, False, False

    def _get(self, endpoint: str, form: dict[str, str]) -> Reply:
        with self._turns.semaphore:  # Also while it waits, or others would take its place at a busy server.
            for seconds in WAITS:
                try:
                    reply, self._has_answered = super()._get(endpoint, form), True
                    return reply
                except UnavailableError as error:
                    if not (self._has_answered or error.was_answered):  # More likely the address is wrong.
                        raise
                    if not self._has_told:
                        print(printable(f"{error}; waiting, and trying again"), file=sys.stderr, flush=True)
                        self._has_told = True
                    time.sleep(min(max(seconds, error.wait_seconds), LONGEST_WAIT) * random.uniform(1, 1.3))
            return super()._get(endpoint, form)
