"""Text for the terminal. Results go to standard output, and all else to standard error."""

import sys
import time
from collections.abc import Iterable, Iterator

from agent.frame import Frame
from agent.text import printable

QUIET_SECONDS = 2  # Shorter jobs show no progress.


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def with_progress(frames: Iterable[Frame], verb: str, total: int | None = None) -> Iterator[Frame]:
    """On a terminal one line that is rewritten, and in a log a line now and then."""
    live = sys.stderr.isatty()
    rows, due = 0, time.monotonic() + (QUIET_SECONDS if live else 10)
    for frame in frames:
        yield frame
        rows += len(frame)
        if time.monotonic() >= due:
            due = time.monotonic() + (0.25 if live else 10)
            text = f"{verb} {rows:,} rows" + (f" of {total:,} ({rows / total:.0%})" if total else "")
            # The cursor goes back to the line's start, so whatever comes next writes over it.
            print(f"\x1b[K{text}\r" if live else f"{text}\n", end="", file=sys.stderr, flush=True)
    if live:
        print("\x1b[K", end="", file=sys.stderr, flush=True)
