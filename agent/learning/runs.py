"""When baselines learn. They stay as they are for a short run of rows, and then learn the whole run at once.

Runs are counted from the first row ever seen, so how a caller cuts rows into frames never changes a result.
"""

from collections.abc import Iterator
from math import inf

from agent.learning.context import Context
from agent.saved import shared
from agent.schema import HOUR

SHORT_RUN, SHORT_RUN_ROWS, LONG_RUN_ROWS = HOUR, 64, 256
# A run is at most this share of what was learned before it, as young baselines change fast.
SHORT_SHARE, LONG_SHARE = 1 / 8, 1 / 32


class Runs:
    learned: int = shared("learned")
    waiting: int = shared("waiting")

    def __init__(self, context: Context, may_be_long: bool = False) -> None:
        refresh = inf if context.learning.frozen else context.learning.refresh
        self.short = min(SHORT_RUN_ROWS, context.rows(min(refresh, SHORT_RUN)))
        self._long = context.rows(min(refresh, LONG_RUN_ROWS * context.step)) if may_be_long else 0
        self.learned = self.waiting = 0

    def cut(self, start: int, stop: int) -> Iterator[tuple[slice, bool]]:
        """These rows run by run, and whether each piece ends its run."""
        while start < stop:
            short = min(self.short, 1 + int(self.learned * SHORT_SHARE))
            left = max(1, max(short, min(self._long, int(self.learned * LONG_SHARE))) - self.waiting)
            count = min(left, stop - start)
            self.waiting += count
            if count == left:
                self.end()
            yield slice(start, start + count), count == left
            start += count

    def end(self) -> None:
        self.learned, self.waiting = self.learned + self.waiting, 0
