"""Every feature's series over a span of time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from agent.sources.prometheus.queries import Query
from agent.sources.prometheus.reply import PAGE_POINTS, Reply, Series

if TYPE_CHECKING:
    from agent.sources.prometheus.client import Prometheus

Span = tuple[float, float]  # Both ends belong to it.


def stretches(span: Span, step: float) -> Iterator[Span]:
    """So that few rows are in memory at once."""
    first, last, stride = round(span[0] * 1000), round(span[1] * 1000), max(1, round(step * 1000))
    for start in range(first, last + 1, PAGE_POINTS * stride):
        yield start / 1000, min(start + (PAGE_POINTS - 1) * stride, last) / 1000


def fetch(
    server: Prometheus,
    queries: Mapping[str, Query],
    span: Span,
    step: float,
    review: Callable[[str, Reply], None],
) -> Iterator[tuple[str, Series]]:
    """They are fetched as they are taken. `review` first sees each reply, with the name of its query."""
    for text, alike in groupby(queries.items(), lambda named: named[1].text):
        named = dict(alike)
        for page in server.query_range(text, *span, step):
            review(next(iter(named)), page)
            for name, query in named.items():
                for series in _shares(page.series, query.modes) if query.modes else page.series:
                    yield name, series


def _shares(by_mode: list[Series], modes: tuple[str, ...]) -> Iterator[Series]:
    hosts = defaultdict(list)
    for series in by_mode:
        hosts[tuple(pair for pair in series.labels.items() if pair[0] != "mode")].append(series)
    for labels, own in hosts.items():
        if not any(series.labels.get("mode") in modes for series in own):
            continue
        times = np.unique(np.concatenate([series.times for series in own]))
        chosen, whole = np.zeros((2, len(times)))
        for series in own:
            rows = np.searchsorted(times, series.times)
            whole[rows] += series.values
            chosen[rows] += series.values * (series.labels.get("mode") in modes)
        yield Series(dict(labels), times, chosen / np.where(whole > 0, whole, np.nan))
