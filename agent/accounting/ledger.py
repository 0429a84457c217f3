"""The last eight days of what each service used and of the features, in a table of bounded size.

A row is a span of time, and holds means over it. Rows are merged as they age, so each is about a tenth as
long as it is old: seconds for what has just happened, and hours for the start of a slow leak.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent.accounting.usage import HOST, Key
from agent.frame import Array, Mask
from agent.schema import DAY, MINUTE

FEATURE = "feature"  # In a resource's place. Unlike a service, a feature that is absent is unknown.
ROWS, KEPT_FOR = 128, 8 * DAY
# For each resource, the services that have used the most. None of the rest can explain half a percent of it.
MOST_SERVICES = 200
SPARE_COLUMNS = 100  # Before the table is tidied again.

Table = NDArray[np.float32]


class Curve(NamedTuple):
    """One column, oldest first, where it is known."""

    ends: Array
    seconds: Array
    values: Array


class Ledger:
    def __init__(
        self, keys: Sequence[Key] = (), spans: Array | None = None, table: Table | None = None
    ) -> None:
        self._places = {key: place for place, key in enumerate(keys)}
        self.spans = (
            np.empty((0, 2)) if spans is None else spans
        )  # Each row's end, and the seconds it covers.
        self.table = np.empty((0, 0), np.float32) if table is None else table
        self._tidy_at = 0
        self._index()

    @property
    def keys(self) -> list[Key]:
        return list(self._places)

    @property
    def ends(self) -> Array:
        return self.spans[:, 0]

    def is_sound(self) -> bool:
        """Whether what was read from a file can be one."""
        if self.spans.dtype != np.float64 or self.table.dtype != np.float32:
            return False
        if (self.spans.shape[1:], self.table.shape) != ((2,), (len(self.spans), len(self._places))):
            return False
        are_in_order = np.isfinite(self.spans).all() and (np.diff(self.ends) > 0).all()
        return bool(
            are_in_order
            and (self.spans[:, 1] > 0).all()
            and np.isfinite(self.table[:, self._blank == 0]).all()
        )

    def copy(self) -> Ledger:
        """It shares the arrays, which are never changed in place."""
        return Ledger(self.keys, self.spans, self.table)

    def add(self, end: float, seconds: float, amounts: Mapping[Key, float]) -> None:
        if arrivals := [key for key in amounts if key not in self._places]:
            self._widen(arrivals)
        row = self._blank.copy()
        row[list(map(self._places.__getitem__, amounts))] = list(amounts.values())
        self.spans = np.concatenate([self.spans, [[end, seconds]]])
        self.table = np.concatenate([self.table, row[None]])
        if (expired := int(np.searchsorted(self.ends, end - KEPT_FOR))) or len(self.spans) > ROWS:
            self._thin(expired)
        if len(self._places) > self._tidy_at:
            self._tidy(amounts)

    def shift(self, seconds: float) -> None:
        """The clock was set by this much."""
        self.spans = self.spans + np.array([seconds, 0])

    def column(self, key: Key) -> Table:
        if key in self._places:
            return self.table[:, self._places[key]]
        return np.full(len(self.spans), np.nan, np.float32)

    def curve(self, key: Key) -> Curve:
        values = self.column(key)
        known = values == values
        return Curve(self.ends[known], self.spans[known, 1], values[known].astype(float))

    def services(self, resource: str) -> tuple[list[str], Table]:
        """Their names, and a column for each."""
        places = {key[1]: place for key, place in self._places.items() if key[0] == resource and key[1]}
        return list(places), self.table[:, list(places.values())]

    def between(self, start: float, end: float) -> Mask:
        """The rows that end within this time, or else the last one before. For none, the first."""
        rows: Mask = (self.ends > start) & (self.ends <= end)
        rows[max(int(np.searchsorted(self.ends, end, "right")) - 1, 0)] = True
        return rows

    def seconds_in(self, rows: Mask) -> float:
        return self.spans[rows, 1].sum().item()

    def mean(self, columns: Table, rows: Mask) -> Array:
        seconds = self.spans[rows, 1]
        return seconds @ columns[rows] / seconds.sum()

    def _index(self) -> None:
        self._blank = np.array([np.nan if key[0] == FEATURE else 0 for key in self._places], np.float32)

    def _widen(self, arrivals: list[Key]) -> None:
        width = len(self._places)
        self._places |= {key: place for place, key in enumerate(arrivals, width)}
        self._index()
        self.table = np.hstack([self.table, np.tile(self._blank[width:], (len(self.table), 1))])

    def _thin(self, expired: int) -> None:
        """Drops the rows that have expired, or else merges the two that are shortest for their age."""
        if expired:
            self.spans, self.table = self.spans[expired:], self.table[expired:]
            return
        ends, seconds = self.spans.T
        lengths = ends[2:] - ends[:-2]  # Of the second and third of every three rows.
        first = 1 + int((lengths / (ends[-1] - ends[2:] + MINUTE))[:-1].argmin())
        (older, newer), (short, long) = self.table[first : first + 2], seconds[first : first + 2].tolist()
        merged = (older * short + newer * long) / (short + long)
        self.spans, self.table = np.delete(self.spans, first, 0), np.delete(self.table, first, 0)
        self.spans[first, 1] = short + long
        self.table[first] = np.where(merged == merged, merged, np.fmax(older, newer))

    def _tidy(self, present: Mapping[Key, float]) -> None:
        """Drops the features that are gone, and the services that have used the least."""
        kept, ranked = [], defaultdict(list)
        for key, peak in zip(self._places, np.fmax.reduce(self.table).tolist(), strict=True):
            if key[0] == FEATURE or key[1] == HOST:
                kept += [key] * (key in present)
            elif peak > 0:
                ranked[key[0].partition(" ")[0]].append((peak, key))
        for services in ranked.values():
            kept += [key for _, key in sorted(services)[-MOST_SERVICES:]]
        self.table = self.table[:, [self._places[key] for key in kept]]
        self._places = {key: place for place, key in enumerate(kept)}
        self._tidy_at = len(kept) + SPARE_COLUMNS
        self._index()
