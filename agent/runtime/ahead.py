"""Run an iterator on another core, a little ahead of whoever takes its items."""

import fcntl
import os
import pickle
import signal
import traceback
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NoReturn

from agent.errors import UserError

PIPE_BYTES = 2**20  # The most that Linux gives a user by default.


@contextmanager
def in_a_fork[T](items: Iterable[T]) -> Generator[Iterator[T] | None]:
    """None where there is no second core, or no room for a process. Then `items` is untouched.

    What the items' making changes stays in the fork. What it raises is raised here.
    """
    reading, writing = os.pipe()
    child = None
    with os.fdopen(reading, "rb") as source:
        with os.fdopen(writing, "wb") as sink, suppress(OSError):
            if (os.process_cpu_count() or 1) > 1:
                with suppress(PermissionError):
                    fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
                if not (child := os.fork()):
                    source.close()
                    _send(items, sink)
        try:
            yield _received(source) if child else None
        finally:
            if child:
                with suppress(ProcessLookupError, ChildProcessError):  # SIGCHLD may be ignored.
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)


def _send(items: Iterable[object], sink: BinaryIO) -> NoReturn:
    """It ends with its parent, as the next write fails."""
    try:
        try:
            for item in items:
                pickle.dump(item, sink)
                sink.flush()
            end: Exception = StopIteration()
        except Exception as error:
            end = error
            end.add_note(traceback.format_exc())
        pickle.dump(end, sink)
        sink.flush()
    finally:
        os._exit(0)


def _received(source: BinaryIO) -> Iterator[Any]:
    while True:
        try:
            item = pickle.load(source)
        except EOFError, pickle.UnpicklingError:
            raise UserError("the second process was killed, perhaps for want of memory") from None
        if isinstance(item, StopIteration):
            return
        if isinstance(item, Exception):
            raise item
        yield item
