"""Programs that use up a resource: `hogs.py NAME SECONDS`. Only for a machine that will be thrown away."""

import errno
import mmap
import os
import random
import re
import shutil
import sys
import time
from collections.abc import Iterator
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


def leak(seconds: float) -> None:
    """Ends by the OOM killer."""
    list(steadily(available_memory(), seconds))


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


{"leak": leak, "fill": fill, "thrash": thrash}[sys.argv[1]](float(sys.argv[2]))
