"""The line to systemd."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress


def notify(message: str, descriptors: Sequence[int] = ()) -> None:
    """Tell systemd, if it listens: READY=1, WATCHDOG=1, STOPPING=1, or FDSTORE=1 with descriptors."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.setblocking(False)
            line.connect(address.replace("@", "\0", address[0] == "@"))
            socket.send_fds(line, [message.encode()], descriptors)
