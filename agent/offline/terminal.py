"""Text for the terminal. Results go to standard output, and all else to standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from agent.frame import Frame
from agent.incidents.harm import roughly
from agent.text import printable

QUIET_SECONDS = 2  # Shorter jobs show no progress.
BAR_WIDTH = 24

_notes = ContextVar[list[str] | None]("notes", default=None)


def tell(message: str) -> None:
    if (notes := _notes.get()) is None:
        print(printable(message), file=sys.stderr)
    else:
        notes.append(message)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Within it nothing is shown, and what would be told is kept."""
    token = _notes.set(notes := list[str]())
    try:
        yield notes
    finally:
        _notes.reset(token)


def with_progress(frames: Iterable[Frame], verb: str, total: int | None = None) -> Iterator[Frame]:
    def describe(rows: int) -> str:
        return f"{verb} {rows:,} rows" + (f" of {total:,} ({rows / total:.0%})" if total else "")

    return _showing(frames, len, describe)


def with_progress_bar[T](items: Iterable[T], total: int, noun: str) -> Iterator[T]:
    started = time.monotonic()

    def describe(done: int) -> str:
        bar, left = "#" * (BAR_WIDTH * done // total), (time.monotonic() - started) / done * (total - done)
        return f"[{bar:{BAR_WIDTH}}] {done:,} of {total:,} {noun}, about {roughly(left)} left"

    return _showing(items, lambda _: 1, describe)


def _showing[T](items: Iterable[T], size: Callable[[T], int], describe: Callable[[int], str]) -> Iterator[T]:
    """On a terminal one line that is rewritten, and in a log a line now and then."""
    is_shown = _notes.get() is None
    live = is_shown and sys.stderr.isatty()
    done, due = 0, time.monotonic() + (QUIET_SECONDS if live else 10)
    for item in items:
        yield item
        done += size(item)
        if is_shown and time.monotonic() >= due:
            due = time.monotonic() + (0.25 if live else 10)
            # The cursor goes back to the line's start, so whatever comes next writes over it.
            text = f"\x1b[K{describe(done)}\r" if live else f"{describe(done)}\n"
            print(text, end="", file=sys.stderr, flush=True)
    if live:
        print("\x1b[K", end="", file=sys.stderr, flush=True)
