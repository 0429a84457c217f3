"""The stretch of time in which a curve rose."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from agent.accounting.ledger import Curve
from agent.schema import MINUTE

LULL = 2 * MINUTE  # A shorter return, as between two bursts, does not begin the story anew.
# The rise reaches back for as long as a leg of this share of it rose at a like pace. A step is another story.
LEG, SLOWEST, FASTEST = 0.25, 0.3, 3
ROUNDING = 0.02  # Of the rise. Within this, the curve has not left its foot, or has reached its top.


class Stretch(NamedTuple):
    since: float
    reached: float  # When it first stood as high as at `until`.
    until: float  # When it was last away.
    has_past: bool  # Whether it was ever seen to be calm.


def find_stretch(curve: Curve, away_above: float, at_least: float = 0) -> Stretch | None:
    """The latest rise across `away_above`, from its foot. It is known to have taken `at_least` seconds."""
    ends, seconds, values = curve
    if not len(away := np.flatnonzero(values > away_above)):
        return None
    last = away.item(-1)
    foot = _last_calm(values[:last] <= away_above, seconds)
    has_past, foot = foot is not None, foot or 0
    top = values.item(last)
    reached = _first_at_top(values, foot, last)
    since = min(ends.item(foot), ends.item(reached) - at_least)
    middles = ends - seconds / 2
    since = _reach_back(lambda time: float(np.interp(time, middles, values)), since, ends.item(reached), top)
    foot = max(int(np.searchsorted(ends, since, "right")) - 1, 0)
    # The last leg may have begun before the rise did.
    still_low = values[foot : last + 1] <= values[foot] + ROUNDING * (top - values[foot])
    foot += max(int(np.cumprod(still_low).sum()) - 1, 0) if not still_low.all() else 0
    return Stretch(ends.item(foot), ends.item(_first_at_top(values, foot, last)), ends.item(last), has_past)


def _last_calm(is_calm: np.ndarray, seconds: np.ndarray) -> int | None:
    """The last row of the last lull. A record that begins calm began with one."""
    lull, lull_end = 0.0, None
    for row in reversed(range(len(is_calm))):
        if not is_calm[row]:
            lull, lull_end = 0, None
            continue
        lull, lull_end = lull + seconds[row], row if lull_end is None else lull_end
        if lull >= LULL:
            break
    return lull_end


def _first_at_top(values: np.ndarray, foot: int, last: int) -> int:
    nearly = values[last] - ROUNDING * abs(values[last] - values[foot])
    return foot + int((values[foot : last + 1] >= nearly).argmax())


def _reach_back(value_at: Callable[[float], float], since: float, reached: float, top: float) -> float:
    while (rise := top - value_at(since)) > 0 and (leg := LEG * (reached - since)) > 0:
        if not SLOWEST <= (value_at(since) - value_at(since - leg)) / (LEG * rise) <= FASTEST:
            break
        since -= leg
    return since
