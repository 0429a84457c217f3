"""Features and their bands over time. A row is one sample, or several that were merged."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from agent.features.settings import FeatureSettings
from agent.frame import Array, Frame, Mask
from agent.stats.windows import mean

PLANES = MEAN, LOW, HIGH, LOWER, UPPER = range(5)  # The last two are the band's edges.

Table = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Curves:
    times: Array  # Of each row's last sample, rising.
    seconds: Array  # That each row's samples stand for.
    names: tuple[str, ...]
    table: Table  # PLANES × rows × features. NaN where unknown.

    @classmethod
    def of_samples(
        cls, frame: Frame, step: float, band: Sequence[Array], features: Mapping[str, FeatureSettings]
    ) -> Curves:
        with np.errstate(over="ignore"):
            table = np.array([frame.values] * 3 + list(band), np.float32)
        table[np.isinf(table)] = np.nan
        table[LOWER:, :, [f.judged_for == "harm" or f.mode != "judge" for f in features.values()]] = np.nan
        return cls(frame.times, np.full(len(frame), step), frame.names, table)

    @classmethod
    def of_means(cls, times: Array, seconds: Array, columns: Mapping[str, Table]) -> Curves:
        table = np.full((len(PLANES), len(times), len(columns)), np.nan, np.float32)
        for place, means in enumerate(columns.values()):
            table[:LOWER, :, place] = means
        return cls(times, seconds, tuple(columns), table)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Mask) -> Curves:
        return Curves(self.times[rows], self.seconds[rows], self.names, self.table[:, rows])

    def between(self, start: float, end: float) -> Curves:
        return self[np.searchsorted(self.times, start) : np.searchsorted(self.times, end, "right")]

    def before(self, later: Curves) -> Curves:
        """What leads up to the other's first row. The row that reaches into it is cut short."""
        if not len(later):
            return self
        end = later.times.item(0) - later.seconds.item(0)
        earlier = self[self.times - self.seconds < end]
        times = np.minimum(earlier.times, end)
        return replace(earlier, times=times, seconds=earlier.seconds - (earlier.times - times))

    def of(self, name: str) -> Table:
        """PLANES × rows."""
        return self.table[:, :, self.names.index(name)]

    def only(self, names: Iterable[str]) -> Curves:
        """Those that it lacks are unknown throughout."""
        if (chosen := tuple(names)) == self.names:
            return self
        places = {name: place for place, name in enumerate(self.names)}
        table = np.full((len(PLANES), len(self), len(chosen)), np.nan, np.float32)
        kept = [place for place, name in enumerate(chosen) if name in places]
        table[:, :, kept] = self.table[:, :, [places[chosen[place]] for place in kept]]
        return replace(self, names=chosen, table=table)

    def known_names(self) -> list[str]:
        has_values = ~np.isnan(self.table[MEAN]).all(0)
        return [name for name, is_known in zip(self.names, has_values.tolist(), strict=True) if is_known]

    def strangeness(self) -> Array:
        """How far each feature moved, in its band's usual widths. 0 without a band."""
        highest, lowest = (
            np.fmax.reduce(self.table[HIGH], initial=np.nan),
            np.fmin.reduce(self.table[LOW], initial=np.nan),
        )
        with np.errstate(all="ignore"):
            return np.fmax(
                (highest - lowest) / mean((self.table[UPPER] - self.table[LOWER]).astype(float)), 0
            )

    def merged(self, groups: Array) -> Curves:
        """Neighbours with the same number become one row. A row with NaN stays by itself."""
        firsts = np.flatnonzero(np.diff(groups, prepend=np.nan) != 0)
        if len(firsts) == len(self):
            return self
        table = np.empty((len(PLANES), len(firsts), len(self.names)), np.float32)
        table[LOW] = np.fmin.reduceat(self.table[LOW], firsts)
        table[HIGH] = np.fmax.reduceat(self.table[HIGH], firsts)
        for plane in (MEAN, LOWER, UPPER):
            weights = self.seconds[:, None] * ~np.isnan(self.table[plane])
            sums = np.add.reduceat(weights * np.nan_to_num(self.table[plane]), firsts)
            with np.errstate(invalid="ignore"):
                table[plane] = sums / np.add.reduceat(weights, firsts)
        lasts = np.append(firsts[1:], len(self)) - 1
        return Curves(self.times[lasts], np.add.reduceat(self.seconds, firsts), self.names, table)

    def every(self, seconds: float) -> Curves:
        """A row for each such span of the clock, so that a chart holds still as it moves on."""
        return self.merged(self.times // seconds)


NO_CURVES = Curves.of_means(np.empty(0), np.empty(0), {})


def join(parts: Iterable[Curves]) -> Curves:
    """Where they overlap, as when the clock was set back, the later part holds."""
    kept: list[Curves] = []
    latest = -np.inf
    for part in filter(len, parts):
        first, last = part.times.item(0), part.times.item(-1)
        if first <= latest:
            kept = [each[(each.times < first) | (each.times > last)] for each in kept]
        kept.append(part)
        latest = max(latest, last)
    if len(kept) <= 1:
        return kept[0] if kept else NO_CURVES
    names = tuple(dict.fromkeys(name for each in dict.fromkeys(part.names for part in kept) for name in each))
    times, seconds = np.concatenate([p.times for p in kept]), np.concatenate([p.seconds for p in kept])
    table = np.concatenate([part.only(names).table for part in kept], axis=1)
    order = slice(None) if (np.diff(times) > 0).all() else np.argsort(times)
    return Curves(times[order], seconds[order], names, table[:, order])
