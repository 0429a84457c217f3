"""The services' limits as features, and their usage for whoever keeps the account."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from math import inf, nan

from agent.accounting.usage import Program, Usage
from agent.incidents.cause import Cause
from agent.runtime.worker import Worker
from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import worst_of_each
from agent.sources.host.services.census import Census

PATIENCE = 0.25  # Seconds for which the loop waits. A stuck process can hold up whoever reads of it.
CPU_BUDGET = 0.005  # Of a core. A host with thousands of processes is read less often.
SHORTEST_SPAN = 0.1  # Of the period.
LONGEST_REST, STUCK_AFTER = 120, 60


class Services:
    FEATURES = ("service_memory_used_ratio", "service_throttled_ratio")
    APART_ABOVE = (0.25, 0.1)  # Early enough to see a rise before it counts.

    def __init__(self, context: Context) -> None:
        self._context, self._clock = context, context.clock
        self._census = Census(context.settings.procfs, context.settings.sysfs, context.clock)
        self._worker = Worker("services", backlog=4)
        self._awaited: Future[Reading] | None = None
        self._asked_at = self._read_at = self._rested_at = -inf
        self._last = Reading((nan,) * len(self.FEATURES))
        self._usages: deque[tuple[float, Usage]] = deque(maxlen=8)

    def collect(self) -> Reading:
        if not self._awaited:
            if self._clock() < self._rested_at:
                return self._last
            self._awaited, self._asked_at = self._start(self._read), self._clock()
        if not self._awaited.done():
            if self._clock() - self._asked_at > STUCK_AFTER:
                raise TimeoutError("reading the processes or the cgroups hangs")
            return self._last._replace(is_pending=True)
        awaited, self._awaited = self._awaited, None
        self._last = awaited.result()
        return self._last

    def take_usages(self, up_to_now: bool) -> list[tuple[float, Usage]]:
        """Those since the last call, each with its age in seconds."""
        if up_to_now and self._is_free:
            self._start(lambda: self._read(is_urgent=True))
        usages = [self._usages.popleft() for _ in range(len(self._usages))]
        volumes = self._context.volumes
        return [(self._clock() - at, replace(usage, volumes=volumes.copy())) for at, usage in usages]

    def main_program(self, cause: Cause) -> Program | None:
        if not self._is_free:
            return None
        answer = self._start(lambda: self._census.main_program(cause))
        return answer.result() if answer.done() and not answer.exception() else None

    def close(self) -> None:
        self._worker.submit(self._census.close)
        self._worker.close()

    @property
    def _is_free(self) -> bool:
        return self._worker.finish(timeout=0)

    def _start[T](self, job: Callable[[], T]) -> Future[T]:
        """It is usually done on return."""
        future = Future[T]()

        def run() -> None:
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)

        if self._worker.submit(run):
            self._worker.finish(PATIENCE)
        else:
            future.set_exception(RuntimeError("no thread is free to read the services"))
        return future

    def _read(self, is_urgent: bool = False) -> Reading:
        if self._clock() - self._read_at < SHORTEST_SPAN * self._context.period:
            return self._last
        start, self._read_at = time.thread_time(), self._clock()
        usage, limits = self._census.take(is_urgent)
        self._rested_at = self._read_at + min((time.thread_time() - start) / CPU_BUDGET, LONGEST_REST)
        if usage.seconds:
            self._usages.append((self._read_at, usage))
        return Reading(worst_of_each(limits.values(), len(self.FEATURES)), limits)
