"""Programs that use up a resource: `hogs.py NAME SECONDS`. Only for a machine that will be thrown away."""

import errno
import mmap
import os
import random
import re
import shutil
import socket
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def available_memory() -> int:
    return 1024 * int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1])


def steadily(total: int, seconds: float) -> Iterator[bytes]:
    """A piece a second, for ever, at the rate that gives `total` bytes in `seconds`."""
    due = time.monotonic()
    while True:
        yield b"x" * int(total / seconds)
        due += 1
        time.sleep(max(0, due - time.monotonic()))


def leak(seconds: float, megabytes: float = 0) -> None:
    """Ends by the OOM killer."""
    Path("/proc/self/oom_score_adj").write_text("1000")  # The neighbour is larger.
    list(steadily(int(megabytes * 2**20) or available_memory(), seconds))


def flood(seconds: float) -> None:
    """Ends when the disk with its log is full."""
    line = b"ERROR cannot reach the queue, trying again\n"
    for piece in steadily(shutil.disk_usage("/srv/uploads").free, seconds):
        os.write(1, line * (len(piece) // len(line)))


def fill(seconds: float) -> None:
    """Ends when the disk is full."""
    with Path("/srv/uploads/new").open("wb", buffering=0) as file:
        try:
            for piece in steadily(shutil.disk_usage("/srv/uploads").free, seconds):
                file.write(piece)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def thrash(seconds: float) -> None:
    """Four workers, which together keep using half as much again as there is."""
    size, end = int(1.5 * available_memory() / 4), time.monotonic() + seconds
    os.fork()
    os.fork()
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    for place in range(0, size, mmap.PAGESIZE):
        memory[place] = 1
    while time.monotonic() < end:
        memory[random.randrange(size)] = 2


def crawl(seconds: float) -> None:
    """30 new flows a second, on loopback."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for flow in range(round(30 * seconds)):
            with suppress(OSError):
                sender.sendto(b"?", ("127.0.0.1", 20000 + flow % 40000))
            time.sleep(1 / 30)


def ignore(seconds: float) -> None:
    """A server that never accepts, and a client a second who gives up after five."""
    server, clients = socket.create_server(("127.0.0.1", 0), backlog=4), deque(maxlen=5)
    for _ in range(round(seconds)):
        clients.append(client := socket.socket())
        client.setblocking(False)
        client.connect_ex(server.getsockname())
        time.sleep(1)


def stand_by(seconds: float) -> None:
    """The largest user of memory, CPU and disk, who never changes and so is never to blame."""
    held, end = b"x" * 380 * 2**20, time.monotonic() + seconds
    with Path("/srv/uploads/ring").open("wb", buffering=0) as file:
        for piece in steadily(2 * 2**20, 1):
            busy_until = time.thread_time() + 0.1
            file.seek(0)
            with suppress(OSError):
                file.write(piece)
                os.fdatasync(file.fileno())
            while time.thread_time() < busy_until:
                sum(held[:10_000])
            if time.monotonic() > end:
                return


PROGRAMS = (leak, flood, fill, thrash, crawl, ignore, stand_by)
{program.__name__: program for program in PROGRAMS}[sys.argv[1]](*map(float, sys.argv[2:]))
