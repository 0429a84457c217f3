"""What any long-running command needs from its process: a log, signals, a schedule and a line to systemd."""

import logging
import os
import queue
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from agent.text import printable

_JOURNAL_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}

log = logging.getLogger(__name__)


class _OneLine(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        stream = os.fstat(2)
        self._to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        if self._to_journal:
            return f"<{_JOURNAL_PRIORITIES.get(record.levelno, 7)}>{printable(record.message)}"
        moment = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return f"{moment} {record.levelname.lower():7} {printable(record.message)}"


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_OneLine())
    logging.basicConfig(level=logging.INFO, handlers=[handler])


def notify(message: str) -> None:
    """Tell systemd, if it listens: READY=1, WATCHDOG=1, STOPPING=1 or STATUS=text."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(message.encode(), socket.MSG_DONTWAIT, address.replace("@", "\0", address[0] == "@"))


class Signals:
    """From its making, SIGHUP, SIGINT and SIGTERM do nothing until they are taken from here."""

    def __init__(self) -> None:
        self._pipe, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)

    def wait(self, seconds: float) -> bytes:
        """The numbers of the signals that came, if any did."""
        return os.read(self._pipe, 256) if select.select([self._pipe], [], [], max(0, seconds))[0] else b""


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
