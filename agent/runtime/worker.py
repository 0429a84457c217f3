"""A thread for slow jobs."""

import logging
import queue
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)


class Worker:
    """Does slow jobs in order, off the loop. A job that hangs blocks neither the loop nor the exit."""

    def __init__(self, name: str, backlog: int) -> None:
        self._jobs: queue.Queue[Callable[[], object]] = queue.Queue(backlog)
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)

    def submit(self, job: Callable[[], object]) -> bool:
        """False if too many jobs are waiting already."""
        if self._jobs.full():
            return False
        self._jobs.put(job)
        if not self._thread.ident:
            self._thread.start()
        return True

    def finish(self, timeout: float) -> bool:
        with self._jobs.all_tasks_done:
            return self._jobs.all_tasks_done.wait_for(lambda: not self._jobs.unfinished_tasks, timeout)

    def _work(self) -> None:
        while True:
            try:
                self._jobs.get()()
            except Exception:
                log.exception("a job of the %s thread failed", self._thread.name)
            finally:
                self._jobs.task_done()
