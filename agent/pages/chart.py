"""The chart of a feature over time, for every page.

Its marks stretch with the page. Its labels are placed by percent, so they keep their size on a phone.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from htpy import Node, details, div, summary, table, td, th, tr
from markupsafe import Markup

from agent.frame import Array, Mask
from agent.pages.clock import Clock
from agent.pages.units import Unit, amounts, unit_of
from agent.record.curves import HIGH, LOW, LOWER, UPPER, Curves

WIDTH, HEIGHT = 2000, 500  # Of the grid that the marks lie on.
SMALL, LARGE = 180, 600  # Points.
LEAST_RANGE = 0.004  # Of the level. Less would magnify rounding, and need long labels.
MOST_INTERVALS = 3
LAST_TICK = 0.96  # Of the width. A later one's label would stick out.
LEAST_EPISODE = 6
TABLE_ROWS = 15

STILL = Markup(
    '<div class="chart" role="img" aria-label="{about}"><svg aria-hidden="true">{picture}</svg></div>'
)
LIVE = Markup(
    '<div class="chart" role="slider" tabindex="0" aria-label="{about}" aria-valuemin="0" '
    'aria-valuemax="{last}" aria-valuenow="{last}" data-unit="{unit}" '
    'data-lows="{lows}" data-highs="{highs}">'
    '<svg aria-hidden="true">{picture}<line class="cursor" y2="100%"/></svg><div class="readout"></div></div>'
)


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
        unit = unit_of(name, max(-ticks[0], ticks[-1]))
        picture = self._picture(planes, ticks, unit, episodes, limit)
        extremes = np.fmin.reduce(planes[LOW], initial=np.nan), np.fmax.reduce(planes[HIGH], initial=np.nan)
        about = f"{name}: {amounts(*extremes, name)}"
        if not self.is_live:
            return STILL.format(about=about, picture=picture)
        lows, highs = map(_listed, planes[LOW:LOWER] / unit.size)
        last = len(self.curves) - 1
        return LIVE.format(about=about, picture=picture, last=last, unit=unit.suffix, lows=lows, highs=highs)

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

    def _picture(
        self, planes: Array, ticks: list[float], unit: Unit, episodes: Iterable[Episode], limit: float | None
    ) -> Markup:
        """As plain text, which is five times as fast. Nothing in it comes from outside."""
        top, scale = ticks[-1], HEIGHT / (ticks[-1] - ticks[0])
        ys = np.clip((top - planes) * scale, 0, HEIGHT)
        # A band with one edge is open on the other side.
        has_band = ~(np.isnan(ys[LOWER]) & np.isnan(ys[UPPER]))
        paths = {
            "band": self._ribbon(np.fmin(ys[LOWER], HEIGHT), np.fmax(ys[UPPER], 0), has_band),
            "rule": "".join(f"M0 {(top - tick) * scale:.0f}H{WIDTH}" for tick in ticks),
            "limit": "" if limit is None else f"M0 {(top - limit) * scale:.0f}H{WIDTH}",
            "curve": self._ribbon(ys[LOW], ys[HIGH], ~np.isnan(ys[LOW])),
        }
        parts = [
            f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" preserveAspectRatio="none">',
            *(self._episode(each) for each in episodes if each.end >= self.start and each.start <= self.end),
            *(f'<path class="{kind}" d="{line}"/>' for kind, line in paths.items() if line),
            "</svg>",
        ]
        for tick in ticks:
            y, label = (top - tick) * scale / HEIGHT, unit.text(tick, 4) if tick else 0
            parts.append(f'<text class="y" x="-6" y="{y:.1%}">{label}</text>')
        return Markup("".join(parts) + self._time_axis)

    @cached_property
    def _time_axis(self) -> str:
        return "".join(
            f'<line class="tick" x1="{x:.1%}" x2="{x:.1%}" y2="100%"/>'
            f'<text class="x" x="{x:.1%}" y="100%" dy="14">{label}</text>'
            for time, label in self.clock.ticks(self.start, self.end).items()
            if (x := (time - self.start) / (self.end - self.start)) < LAST_TICK
        )

    def _across(self, times: Array) -> Array:
        return np.clip(WIDTH * (times - self.start) / (self.end - self.start), 0, WIDTH)

    def _episode(self, episode: Episode) -> str:
        left, right = self._across(np.array(episode[:2])).tolist()
        width = max(right - left, LEAST_EPISODE)
        return f'<rect class="episode {episode.tier}" x="{left:.0f}" width="{width:.0f}" height="{HEIGHT}"/>'

    def _ribbon(self, low: Array, high: Array, is_known: Mask) -> str:
        """The area between two curves, broken where they are unknown or time jumps."""
        cuts = np.flatnonzero(self._is_after_gap[1:] | (is_known[1:] != is_known[:-1])) + 1
        areas = []
        for run in map(slice, [0, *cuts], [*cuts, len(low)], strict=True):
            if is_known[run].any():
                xs = self._xs[run]
                there_and_back = np.concatenate([[xs, high[run]], [xs[::-1], low[run][::-1]]], axis=1)
                areas.append(f"M{_listed(np.rint(there_and_back.T.ravel()).astype(int), '%d')}Z")
        return "".join(areas)


def _value_ticks(planes: Array, limit: float | None) -> list[float]:
    """Round figures that span the values, the limit, and the band as it mostly is."""
    edges = [
        np.sort(known)[len(known) // 2] for edge in planes[LOWER:] if len(known := edge[np.isfinite(edge)])
    ]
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


def _listed(numbers: np.ndarray, form: str = "%.4g") -> str:
    return " ".join([form] * len(numbers)) % tuple(numbers.tolist())
