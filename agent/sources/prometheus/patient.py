"""A client for long jobs: it waits its turn, and backs off from a server that is busy or away."""

import random
import time
from contextlib import AbstractContextManager
from typing import Any

from agent.sources.prometheus.client import Prometheus, PrometheusSettings, UnavailableError
from agent.sources.prometheus.reply import Reply

WAITS = (1, 3, 9, 27)  # Seconds. Together they outlast most restarts.
LONGEST_WAIT = 120  # Whatever the server asks for.


class PatientPrometheus(Prometheus):
    def __init__(self, settings: PrometheusSettings, turn: AbstractContextManager[Any]) -> None:
        super().__init__(settings)
        self._turn, self._has_answered = turn, False

    def _get(self, endpoint: str, form: dict[str, str]) -> Reply:
        with self._turn:  # Also while it waits, or others would take its place at a busy server.
            for seconds in WAITS:
                try:
                    reply, self._has_answered = super()._get(endpoint, form), True
                    return reply
                except UnavailableError as error:
                    if not (self._has_answered or error.was_answered):  # More likely the address is wrong.
                        raise
                    time.sleep(min(max(seconds, error.wait_seconds), LONGEST_WAIT) * random.uniform(1, 1.3))
            return super()._get(endpoint, form)
