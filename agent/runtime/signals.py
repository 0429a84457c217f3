"""Signals as something to wait for, so that none interrupts work in hand."""

import os
import select
import signal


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
