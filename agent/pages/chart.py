"""The chart of a feature over time, for every page.

Its marks stretch with the page. Its labels are placed by percent, so they keep their size on a phone.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from htpy import Node, details, div, line, path, rect, summary, svg, table, td, text, th, tr
from markupsafe import Markup

from agent.frame import Array, Mask
from agent.pages.clock import Clock
from agent.pages.units import amounts, unit_of
from agent.record.curves import HIGH, LOW, LOWER, UPPER, Curves

WIDTH, HEIGHT = 2000, 500  # Of the grid that the marks lie on.
SMALL, LARGE = 180, 600  # Points.
LEAST_RANGE = 0.004  # Of the level. Less would magnify rounding, and need long labels.
MOST_INTERVALS = 3
TABLE_ROWS = 15


class Episode(NamedTuple):
    start: float
    end: float
    tier: str


class Plot:
    """One stretch of time, from which any of its features can be drawn."""

    def __init__(
        self, curves: Curves, span: tuple[float, float], points: int, clock: Clock, is_live: bool
    ) -> None:
        """With `is_live`, a script may add a cursor."""
        self.start, self.end = min(span[0], span[1] - 1), span[1]
        self.clock, self.is_live = clock, is_live
        shown = curves.between(self.start, self.end)
        self.curves = shown.every((self.end - self.start) / points) if len(shown) > 1.1 * points else shown
        times, seconds = self.curves.times, self.curves.seconds
        self._xs = self._across(times - (seconds - seconds.min(initial=np.inf)) / 2)
        unseen = np.diff(times, prepend=-np.inf) - seconds
        self._is_after_gap = unseen > np.maximum(2 * seconds, (self.end - self.start) / 100)

    def group(self, kind: str, charts: Node) -> Node:
        """Its charts go in one, which tells the cursor their times."""
        if not self.is_live:
            return div(class_=kind)[charts]
        labels = "|".join(self.clock.points(self.curves.times.tolist()))
        return div(class_=kind, data_times=labels, data_places=_listed(self._xs / WIDTH))[charts]

    def chart(self, name: str, episodes: Iterable[Episode] = (), limit: float | None = None) -> Node:
        planes = self.curves.of(name).astype(float)
        ticks = _value_ticks(planes, limit)
        bottom, top, unit = ticks[0], ticks[-1], unit_of(name, max(-ticks[0], ticks[-1]))
        ys = np.clip(HEIGHT * (top - planes) / (top - bottom), 0, HEIGHT)
        # A band with one edge is open on the other side.
        has_band = ~np.isnan(ys[LOWER:]).all(0)
        band = self._ribbon(np.nan_to_num(ys[LOWER], nan=HEIGHT), np.nan_to_num(ys[UPPER]), has_band)
        marks = svg(viewBox=f"0 0 {WIDTH} {HEIGHT}", preserveAspectRatio="none")[
            path(".band", d=band),
            [self._episode(each) for each in episodes if each.end >= self.start and each.start <= self.end],
            path(
                ".rule",
                d="".join(f"M0 {HEIGHT * (top - tick) / (top - bottom):.0f}H{WIDTH}" for tick in ticks),
            ),
            limit is not None
            and path(".limit", d=f"M0 {HEIGHT * (top - limit) / (top - bottom):.0f}H{WIDTH}"),
            path(".curve", d=self._ribbon(ys[LOW], ys[HIGH], ~np.isnan(ys[LOW]))),
        ]
        labels = [
            text(".y", x=-6, y=f"{(top - tick) / (top - bottom):.1%}")[unit.text(tick, 4) if tick else "0"]
            for tick in ticks
        ]
        cursor = self.is_live and line(".cursor", y2="100%")
        picture = svg(aria_hidden="true")[marks, labels, self._time_axis, cursor]
        extremes = np.fmin.reduce(planes[LOW], initial=np.nan), np.fmax.reduce(planes[HIGH], initial=np.nan)
        about = {"aria-label": f"{name}: {amounts(*extremes, name)}"}
        if not self.is_live:
            return div(".chart", about, role="img")[picture]
        last = len(self.curves) - 1
        slider = {"aria-valuemin": 0, "aria-valuemax": last, "aria-valuenow": last}
        values = {
            "data-unit": unit.suffix,
            "data-lows": _listed(planes[LOW] / unit.size),
            "data-highs": _listed(planes[HIGH] / unit.size),
        }
        return div(".chart", about, slider, values, role="slider", tabindex=0)[picture, div(".readout")]

    def table(self, name: str) -> Node:
        """The chart's values for touch and keyboard, without any script."""
        coarse = self.curves.only([name]).every((self.end - self.start) / TABLE_ROWS)
        rows = [
            tr[td[time], td[amounts(low, high, name)], td[amounts(lower, upper, name)]]
            for time, (low, high, lower, upper) in zip(
                self.clock.points(coarse.times.tolist()), coarse.of(name)[LOW:].T.tolist(), strict=True
            )
        ]
        return details[summary["Values"], table[tr[th["Up to"], th["Seen"], th["Usual"]], rows]]

    @cached_property
    def _time_axis(self) -> Markup:
        shares = {
            (time - self.start) / (self.end - self.start): label
            for time, label in self.clock.ticks(self.start, self.end).items()
        }
        return Markup("").join(
            Markup("").join([line(".tick", x1=x, x2=x, y2="100%"), text(".x", x=x, y="100%", dy=14)[label]])
            for x, label in ((f"{share:.1%}", label) for share, label in shares.items() if share < 0.96)
        )

    def _across(self, times: Array) -> Array:
        return np.clip(WIDTH * (times - self.start) / (self.end - self.start), 0, WIDTH)

    def _episode(self, episode: Episode) -> Node:
        left, right = self._across(np.array(episode[:2])).tolist()
        return rect(
            class_=["episode", episode.tier], x=round(left), width=round(max(right - left, 6)), height=HEIGHT
        )

    def _ribbon(self, low: Array, high: Array, is_known: Mask) -> str:
        """The area between two curves, broken where they are unknown or time jumps."""
        cuts = np.flatnonzero(self._is_after_gap | (is_known != np.roll(is_known, 1)))
        points = np.rint(np.nan_to_num([[self._xs, high], [self._xs, low]])).astype(int).swapaxes(1, 2)
        runs = [
            slice(*ends)
            for ends in pairwise([*sorted({0, *cuts.tolist()}), len(low)])
            if is_known[slice(*ends)].any()
        ]
        return "".join(
            f"M{_joined([*points[0, run].ravel().tolist(), *points[1, run][::-1].ravel().tolist()])}Z"
            for run in runs
        )


def _value_ticks(planes: Array, limit: float | None) -> list[float]:
    """Round figures that span the values, the limit, and the band as it mostly is."""
    edges = [np.median(known) for edge in planes[LOWER:] if len(known := edge[np.isfinite(edge)])]
    values = planes[LOW:LOWER][np.isfinite(planes[LOW:LOWER])]
    spanned = np.concatenate([values, edges, [] if limit is None else [limit]])
    low, high = (spanned.min().item(), spanned.max().item()) if len(spanned) else (0, 0)
    high = max(high, low + LEAST_RANGE * abs(low)) if high or low else 1
    power = 10.0 ** math.floor(math.log10((high - low) / MOST_INTERVALS))
    for step in (factor * power for factor in (1, 2, 2.5, 5, 10, 20)):
        # The slack keeps a value that rounding has pushed just past a figure from adding an interval.
        first, last = math.floor(low / step + 0.01), math.ceil(high / step - 0.01)
        if last - first <= MOST_INTERVALS:
            break
    return [step * count for count in range(first, last + 1)]


def _listed(numbers: Array) -> str:
    return (" ".join(["%.4g"] * len(numbers))) % tuple(numbers.tolist())


def _joined(numbers: Sequence[int]) -> str:
    return " ".join(map(str, numbers))
