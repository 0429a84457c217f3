"""Rows from after a clock was set back. Sorted by their times, they would be woven into the earlier ones."""

import numpy as np

from agent.frame import Array, Mask

MOST_BACKWARD_SHARE = 0.1  # With more steps back than this, the rows are just not in order.
GAP_STEPS = 1.5  # A late row that fills a longer gap disturbs nothing.
MOST_ROUNDS = 20  # Files that were joined in the wrong order take one each.


def rewound(times: Array) -> Mask:
    """Where the time runs a second time through a stretch that already has its rows."""
    found, rows = np.zeros(len(times), bool), np.arange(len(times))
    for _ in range(MOST_ROUNDS):
        is_late = times[rows] < np.maximum.accumulate(times[rows])
        if not is_late.any():
            break
        late = rows[is_late]
        collides = _collides(times[late], np.unique(times[rows[~is_late]]))
        for run in np.split(np.arange(len(late)), np.flatnonzero(np.diff(late) > 1) + 1):
            if len(hits := run[collides[run]]):  # Gaps between them are not for this run to fill either.
                found[late[hits[0] : hits[-1] + 1]] = True
        rows = late[~found[late]]
    return found


def _collides(late: Array, earlier: Array) -> Mask:
    """A time that is merely repeated does not: the first row with it counts anyway."""
    if len(earlier) < 2:
        return np.zeros(len(late), bool)
    gaps = np.diff(earlier, prepend=-np.inf)
    after = np.searchsorted(earlier, late)
    return (gaps[after] <= GAP_STEPS * np.median(gaps[1:])) & (earlier[after] != late)
