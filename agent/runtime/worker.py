"""A thread for slow jobs."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress

log = logging.getLogger(__name__)


def start_thread(work: Callable[[], object], name: str) -> bool:
    """False if the host is out of threads. It is a daemon, so that it never holds up the exit."""
    try:
        threading.Thread(target=work, name=name, daemon=True).start()
    except RuntimeError, MemoryError:
        return False
    return True


class Worker:
    """Does slow jobs in order, off the loop. A job that hangs blocks neither the loop nor the exit."""

    def __init__(self, name: str, backlog: int) -> None:
        self._name, self._jobs = name, queue.Queue[Callable[[], object] | None](backlog)
        self._has_thread = start_thread(self._work, name)  # Now, as a host in trouble may have none to give.

    def submit(self, job: Callable[[], object]) -> bool:
        """False if too many jobs are waiting already, or there is no thread to do them."""
        self._has_thread = self._has_thread or start_thread(self._work, self._name)
        if self._jobs.full() or not self._has_thread:
            return False
        self._jobs.put(job)
        return True

    def finish(self, timeout: float) -> bool:
        with self._jobs.all_tasks_done:
            return self._jobs.all_tasks_done.wait_for(lambda: not self._jobs.unfinished_tasks, timeout)

    def close(self) -> None:
        """The thread ends after the jobs that wait, unless it hangs."""
        with suppress(queue.Full):
            self._jobs.put_nowait(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                job()
            except Exception:
                log.exception("a job of the %s thread failed", self._name)
            finally:
                self._jobs.task_done()
