"""The line to systemd."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    """Tell systemd, if it listens: READY=1, WATCHDOG=1, STOPPING=1 or STATUS=text."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(message.encode(), socket.MSG_DONTWAIT, address.replace("@", "\0", address[0] == "@"))
