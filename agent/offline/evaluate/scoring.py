"""Precision, recall and F1 of a flag: by sample, and by incident as the person on call meets it."""

from dataclasses import dataclass

import numpy as np

from agent.frame import Array, Counts, Mask
from agent.offline.inputs.labels import Truth, runs
from agent.schema import DAY, HOUR, MINUTE

REPAGE_AFTER = HOUR
GRACE = 10 * MINUTE


@dataclass(frozen=True)
class Tally:
    caught: int
    false: int
    missed: int

    @property
    def precision(self) -> float | None:
        return self.caught / (self.caught + self.false) if self.caught + self.false else None

    @property
    def recall(self) -> float | None:
        return self.caught / (self.caught + self.missed) if self.caught + self.missed else None

    @property
    def f1(self) -> float:
        return 2 * self.caught / max(1, 2 * self.caught + self.false + self.missed)

    def to_json(self) -> dict[str, float | None]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **vars(self)}


@dataclass(frozen=True)
class Paging:
    """A flag pages when it rises, and again for each hour that it stays up."""

    starts: Array
    ends: Array
    rises: Counts  # For each page, the row at which its flag rose.
    is_false: Mask
    delays: Array  # For each incident; NaN if it was missed.
    days: float

    @property
    def tally(self) -> Tally:
        missed = int(np.isnan(self.delays).sum())
        return Tally(len(self.delays) - missed, int(self.is_false.sum()), missed)

    def to_json(self) -> dict[str, float | None]:
        delays = self.delays[self.delays == self.delays]
        return self.tally.to_json() | {
            "pages": len(self.starts),
            "false_pages_per_day": self.tally.false / self.days if self.days else None,
            "median_delay_seconds": float(np.median(delays)) if len(delays) else None,
        }


def by_sample(truth: Truth, flags: Mask) -> Tally:
    """Each row for itself: catching one row of an incident earns none of the others."""
    flags, anomalous = flags[truth.scored], truth.anomalous[truth.scored]
    return Tally(*(int(rows.sum()) for rows in (flags & anomalous, flags & ~anomalous, ~flags & anomalous)))


def by_incident(truth: Truth, flags: Mask) -> Paging:
    """A page is false if it meets no incident, or if it brings no new one within an hour of the last page."""
    firsts, lasts = runs(flags & truth.scored)
    counts = ((truth.times[lasts] - truth.times[firsts]) // REPAGE_AFTER).astype(int) + 1
    rises = np.repeat(firsts, counts)
    hours = np.arange(len(rises)) - np.repeat(np.cumsum(counts) - counts, counts)
    starts = truth.times[rises] + hours * REPAGE_AFTER
    ends = np.minimum(starts + (REPAGE_AFTER - 1e-3), np.repeat(truth.times[lasts], counts))

    incidents = truth.incidents
    first_page = np.searchsorted(ends, incidents[:, 0])
    after_last_page = np.searchsorted(starts, incidents[:, 1] + GRACE, "right")
    caught = first_page < after_last_page
    opening, closing = (
        np.bincount(p[caught], minlength=len(starts) + 1) for p in (first_page, after_last_page)
    )
    meets, is_news = np.cumsum(opening - closing)[:-1] > 0, opening[:-1] > 0
    is_soon = np.diff(starts, prepend=-np.inf) < REPAGE_AFTER - 1e-3
    delays = np.full(len(incidents), np.nan)
    delays[caught] = np.maximum(starts[first_page[caught]] - incidents[caught, 0], 0)
    scored = truth.times[truth.scored]
    days = float(scored[-1] - scored[0]) / DAY if len(scored) else 0
    return Paging(starts, ends, rises, ~meets | (is_soon & ~is_news), delays, days)
