"""Counters, which are judged by their rates."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from agent.features.settings import split_name
from agent.frame import Array, Counts, Frame, Mask
from agent.offline.inputs.spool import Spool
from agent.sources.prometheus.presets import HOST_FEATURES
from agent.text import some_of

_TOTAL = re.compile(r"\w(_total| total$|_bucket|_(seconds|bytes)_(count|sum))(?!\w)", re.I)
# A capacity, a ratio or a difference.
_LEVEL = re.compile(r"(mem|memory|ram|swap|disk|space|size)([_ ]bytes)?[_ ]total|/|\s-\s|(_total|\))-", re.I)
_ALREADY_A_RATE = re.compile(r"(rate|increase|delta|deriv|changes|resets)\w*\s*\(|:i?(rate|increase)", re.I)
# A counter falls only at a reset: seldom, and far unless it is a sum of several.
FEW, MOST_DIPS_A_RISE, MOST_FALLS_A_ROW = 2, 0.05, 0.1


class Course(NamedTuple):
    """Of each column, in rows."""

    above_zero: Counts
    rises: Counts
    falls: Counts
    dips: Counts  # The falls by less than half.

    @property
    def counts_up(self) -> Mask:
        """A total that never moves, such as that of the memory, is better left a level."""
        moves = (self.rises > FEW) | (self.falls > self.dips)
        seldom_dips = self.dips <= np.maximum(FEW, MOST_DIPS_A_RISE * self.rises)
        seldom_falls = self.falls <= np.maximum(FEW, MOST_FALLS_A_ROW * self.above_zero)
        return np.logical_and(moves & seldom_dips, seldom_falls)

    @property
    def only_rises(self) -> Mask:
        return np.logical_and(self.counts_up, (self.rises > FEW) & (self.dips == 0))


def find_counters(
    spool: Spool,
    origins: Mapping[str, str],
    said: Mapping[str, bool | None],
    note: Callable[[str], None],
) -> list[str]:
    """`origins` has each column's name, with the query behind it or that name again."""
    unsaid = [name for name in origins if said[name] is None and split_name(name)[1] not in HOST_FEATURES]
    texts = set(origins.values())
    named = [name for name in unsaid if _is_named_so(origins[name], texts)]
    others = [name for name in unsaid if name not in named]
    counting = list(compress(named, _course(spool, named).counts_up))
    rising = list(compress(others, _course(spool, others, blocks=1).only_rises))  # Most are out at once.
    if counters := [name for name in origins if said[name] or name in counting]:
        note(f"judged as counters, by their rates a second: {some_of(counters)}")
    if levels := [name for name in named if name not in counting]:
        note(f"named like counters, but judged as levels, as they do not count up: {some_of(levels)}")
    if rising := list(compress(rising, _course(spool, rising).only_rises)):
        note(f"judged as levels, though they only rise: {some_of(rising)}; a counter needs `counter: true`")
    return counters


def with_rates(spool: Spool, columns: tuple[str, ...], counters: Sequence[str]) -> Spool:
    """A fall is missing, and so is the rise after it, as a counter may read 0 for a moment."""
    places = [columns.index(name) for name in counters]

    def frames() -> Iterator[Frame]:
        tails = [np.full((2, 2), np.nan)] * len(places)  # The last two times and values of each.
        for frame in spool.frames(columns):
            values = frame.values.copy()
            for number, place in enumerate(places):
                known = ~np.isnan(values[:, place])
                samples = np.column_stack([tails[number], [frame.times[known], values[known, place]]])
                seconds, rises = np.diff(samples)
                values[known, place] = np.where(
                    (rises[1:] < 0) | (rises[:-1] < 0), np.nan, rises[1:] / seconds[1:]
                )
                tails[number] = samples[:, -2:]
            yield replace(frame, values=values)

    return Spool(frames())


def _is_named_so(origin: str, others: set[str]) -> bool:
    # A summary has both a sum and a count, where a mere "thread_count" is a level.
    twins = {re.sub(r"_(sum|count)(?=\{|$)", ending, origin) for ending in ("_sum", "_count")}
    is_of_summary = len(twins & others) == 2
    text = re.sub(r"\{(.*?__name__=.(\w+))?.*?\}", r"\2", origin)
    if _LEVEL.search(split_name(text)[1]):
        return False
    return bool(is_of_summary or _TOTAL.search(text)) and not _ALREADY_A_RATE.search(text)


def _course(spool: Spool, names: Sequence[str], blocks: int | None = None) -> Course:
    totals, last = np.zeros((4, len(names)), np.int64), np.full((1, len(names)), np.nan)
    for frame in islice(spool.frames(tuple(names)), blocks if names else 0):
        values = np.concatenate([last, frame.values])
        held = _held(values)
        before, now, last = held[:-1], values[1:], held[-1:]
        totals += np.sum([now > 0, now > before, now < before, (now < before) & (now > before / 2)], axis=1)
    return Course(*totals)


def _held(values: Array) -> Array:
    """Each gap is filled with the value before it."""
    rows = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)
