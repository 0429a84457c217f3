"""The stretch of time in which a curve rose."""

from typing import NamedTuple

import numpy as np

from agent.accounting.ledger import Curve
from agent.frame import Array, Mask
from agent.schema import MINUTE

LULL = 2 * MINUTE  # A shorter return, as between two bursts, does not begin the story anew.
# A rise is steady if, cut into legs, each gains a like amount on the one before. A step is another story.
LEGS, ALIKE = 6, 3
SAMPLES = 16  # Of a leg.
FIRST_LEG = 2  # Times the usual gain. With more, it began in an earlier step.
MOSTLY = 0.6  # Of the whole rise, which the steady part must make up.
ROUNDING = 0.02  # Of the rise. Within this, the curve has not left its foot, or has reached its top.


class Stretch(NamedTuple):
    since: float
    reached: float  # When it first stood as high as at `until`.
    until: float  # When it was last away.
    has_past: bool  # Whether it was ever seen to be calm.


def find_stretch(curve: Curve, away_above: float, pace: float | None = None) -> Stretch | None:
    """The latest rise across `away_above`, from its foot.

    It reaches back through a steady rise at about `pace` a second or more; by default, that of the crossing.
    """
    ends, seconds, values = curve
    if not len(away := np.flatnonzero(values > away_above)):
        return None
    last = away.item(-1)
    calm = _last_calm(values[:last] <= away_above, seconds)
    foot = calm or 0
    if foot > 0:
        reached = _first_at_top(values, foot, last)
        pace = (values[last] - values[foot]) / (ends[reached] - ends[foot]) if pace is None else pace
        foot = _foot_of_steady_rise(Curve(*(part[: reached + 1] for part in curve)), foot, pace / ALIKE)
    reached = _first_at_top(values, foot, last)
    return Stretch(ends.item(foot), ends.item(reached), ends.item(last), has_past=calm is not None)


def _last_calm(is_calm: Mask, seconds: Array) -> int | None:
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


def _first_at_top(values: Array, foot: int, last: int) -> int:
    nearly = values[last] - ROUNDING * abs(values[last] - values[foot])
    return foot + int((values[foot : last + 1] >= nearly).argmax())


def _foot_of_steady_rise(curve: Curve, latest: int, least_pace: float) -> int:
    """The earliest row from which the curve rises steadily to its end, or else `latest`.

    Legs are compared by their means, so a sawtooth or a short dip on the way does not break the rise.
    """
    ends, seconds, values = curve
    # A column for each row that could be the foot.
    times = np.linspace(ends[:latest], ends[-1], LEGS * SAMPLES)
    means = np.interp(times, ends - seconds / 2, values).reshape(LEGS, SAMPLES, -1).mean(1)
    gains = np.diff(means, axis=0)
    usual = gains.mean(0)
    is_even = (gains[:-1] >= usual / ALIKE).all(0) & (gains[0] <= FIRST_LEG * usual)
    is_enough = LEGS * usual >= np.maximum(
        MOSTLY * (values[-1] - values[:latest]), least_pace * (ends[-1] - ends[:latest])
    )
    if not (is_steady := is_even & is_enough & (usual > 0)).any():
        return latest
    foot = int(is_steady.argmax())
    # The first legs may have begun before the rise did.
    is_low = values <= values[foot] + ROUNDING * (values[-1] - values[foot])
    return min(np.flatnonzero(is_low & (ends <= times[2 * SAMPLES, foot])).item(-1), latest)
