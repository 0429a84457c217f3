"""How long an incident stays open."""

import math

from agent.learning.context import Context
from agent.saved import shared
from agent.schema import MINUTE

FEWEST_ROWS_TO_ACCEPT = 6
SAME_NEWS = MINUTE  # Features that follow each other within this are one piece of news.


class Lifetime:
    """It is over after `hold` seconds of calm, or if it is still troubled `accept_after` its last news."""

    calm_rows: int = shared("calm_rows")
    rows_since_news: int = shared("rows_since_news")
    last_felt: float = shared("last_felt")  # When the fault was last to be seen, which is where it ends.

    def __init__(self, context: Context, hold: float, accept_after: float) -> None:
        self.hold_rows = math.ceil(round(hold / context.step, 3))
        self.accept_rows = max(context.rows(accept_after), FEWEST_ROWS_TO_ACCEPT)
        self.news_rows = context.rows(SAME_NEWS)
        self.calm_rows, self.rows_since_news, self.last_felt = 0, 0, math.nan

    @property
    def is_over(self) -> bool:
        return self.calm_rows > self.hold_rows if self.calm_rows else self.rows_since_news > self.accept_rows

    def tick(self, is_troubled: bool) -> None:
        self.calm_rows = 0 if is_troubled else self.calm_rows + 1
        self.rows_since_news += 1

    def note_news(self) -> bool:
        """Whether it is worth telling."""
        since, self.rows_since_news = self.rows_since_news, 0
        return since >= self.news_rows
