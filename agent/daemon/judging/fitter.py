"""Fit models off the loop, one at a time, each in a child process that can be killed.

Jobs and results are pickled, but only through the pipes between this process and its own child.
"""

import atexit
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agent.runtime.worker import start_thread

TIMEOUT = 600  # Long, as the child yields to everything else on a busy host.
RETRY_AFTER = 300
ATTEMPTS = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Request:
    job: Callable[[], Any]
    deliver: Callable[[Any], None]
    due: float = 0
    attempt: int = 1


class BackgroundFitter:
    """A `Fitter` that returns at once. A rule's newer job replaces one of its own that still waits."""

    def __init__(self, timeout: float = TIMEOUT, retry_after: float = RETRY_AFTER) -> None:
        self.timeout, self.retry_after = timeout, retry_after
        self.fits, self.failures = Counter[str](), Counter[str]()
        self._waiting: dict[str, _Request] = {}
        self._changed = threading.Condition()
        self._has_thread = start_thread(self._work, "fitter")

    def __call__(self, rule: str, job: Callable[[], Any], deliver: Callable[[Any], None]) -> None:
        with self._changed:
            self._waiting[rule] = _Request(job, deliver)
            self._changed.notify()
            self._has_thread = self._has_thread or start_thread(self._work, "fitter")

    def _work(self) -> None:
        while True:
            rule, request = self._next()
            try:
                request.deliver(self._fit(request.job))
                self.fits[rule] += 1
            except Exception as error:
                log.warning("the %s model was not fitted, so any earlier fit stays in use: %s", rule, error)
                if request.attempt < ATTEMPTS:
                    again = replace(
                        request, due=time.monotonic() + self.retry_after, attempt=request.attempt + 1
                    )
                    with self._changed:
                        self._waiting.setdefault(rule, again)
                self.failures[rule] += 1

    def _next(self) -> tuple[str, _Request]:
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._waiting)
                rule = min(self._waiting, key=lambda name: self._waiting[name].due)
                if (wait := self._waiting[rule].due - time.monotonic()) <= 0:
                    return rule, self._waiting.pop(rule)
                self._changed.wait(wait)

    def _fit(self, job: Callable[[], Any]) -> Any:
        # -P keeps the working folder out of the child's imports.
        command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as child:
            atexit.register(child.kill)
            try:
                result, complaint = child.communicate(pickle.dumps(job), self.timeout)
            except subprocess.TimeoutExpired:
                raise RuntimeError(f"it took more than {self.timeout:g}s") from None
            finally:
                child.kill()
                atexit.unregister(child.kill)
        if child.returncode:
            last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            raise RuntimeError(last_line or f"its process ended with status {child.returncode}")
        return pickle.loads(result)


def _serve_one_job() -> None:
    # The child is the first to give way when CPU or memory is short, as far as a sandbox lets it say so.
    with suppress(OSError):
        os.nice(10)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    pickle.dump(pickle.load(sys.stdin.buffer)(), sys.stdout.buffer)


if __name__ == "__main__":
    _serve_one_job()
