"""Series as the columns of frames."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from agent.errors import UserError
from agent.features.featureset import MAX_FEATURES
from agent.frame import Frame
from agent.sources.prometheus.reply import PAGE_POINTS, Series

if TYPE_CHECKING:
    from agent.sources.prometheus.client import Prometheus

MAX_CELLS = 50_000_000

Labels = tuple[tuple[str, str], ...]


class Columns:
    """Columns are numbered until the end, when it is known which labels tell their series apart."""

    def __init__(self, source: str, of_one_host: Collection[str] = ()) -> None:
        self.source, self.of_one_host = source, of_one_host
        self._host: Labels | None = None
        self._numbers: dict[tuple[str, Labels], str] = {}

    def frames(self, found: Iterable[tuple[str | None, Series]]) -> Iterator[Frame]:
        """Each series comes with its query's name, if that has one."""
        pieces = [(self._number(name, series.labels), series) for name, series in found]
        names = tuple(self._numbers.values())
        times = np.unique(np.concatenate([[], *(series.times for _, series in pieces)]))
        if len(times) * len(names) > MAX_CELLS:
            raise UserError(f"{self.source}: the series share too few of their times; query them with a step")
        for start in range(0, len(times), PAGE_POINTS):
            page = times[start : start + PAGE_POINTS]
            values = np.full((len(page), len(names)), np.nan)
            for number, series in pieces:
                inside = (series.times >= page[0]) & (series.times <= page[-1])
                values[np.searchsorted(page, series.times[inside]), int(number)] = series.values[inside]
            yield Frame(page, values, names)

    def names(self) -> dict[str, str]:
        """For each number, the query's name, with the labels in which that query's series differ."""
        siblings = defaultdict(list)
        for name, labels in self._numbers:
            siblings[name].append(set(labels))
        shared = {name: set.intersection(*sets) for name, sets in siblings.items()}
        return {
            number: name + _braced(sorted(set(labels) - shared[name]))
            for (name, labels), number in self._numbers.items()
        }

    def _number(self, name: str | None, labels: Mapping[str, str]) -> str:
        rest = dict(labels)
        if name is None:
            metric = rest.pop("__name__", "value")
            name = rest.pop("feature", metric) if metric == "hostsigma_feature_value" else metric
        own = tuple(sorted(rest.items()))
        number = self._numbers.setdefault((name, own), str(len(self._numbers)))
        if name in self.of_one_host:
            if self._host not in (None, own):
                hosts = f"{_braced(self._host)} and {_braced(own)}"
                raise UserError(f"{self.source}: several hosts match, as {hosts}; choose one with --selector")
            self._host = own
        if len(self._numbers) > MAX_FEATURES:
            raise UserError(
                f"{self.source}: there are over {MAX_FEATURES:,} series; select or aggregate them"
            )
        return number


def fetch(
    server: "Prometheus",
    queries: Mapping[str, str],
    span: tuple[float, float],
    step: float,
    note: Callable[[str], None],
) -> Iterator[Iterator[tuple[str, Series]]]:
    """For one stretch of time after another, all the queries' series. They are fetched as they are taken."""
    told, answered = set[str](), set[str]()

    def stretch(start: float, end: float) -> Iterator[tuple[str, Series]]:
        for name, query in queries.items():
            for page in server.query_range(query, start, end, step):
                for warning in sorted({*page.warnings, *page.hints} - told):
                    told.add(warning)
                    note(f"Prometheus warns about {name}: {warning}")
                for series in page.series:
                    answered.add(name)
                    yield name, series

    first, last, stride = round(span[0] * 1000), round(span[1] * 1000), max(1, round(step * 1000))
    for start in range(first, last + 1, PAGE_POINTS * stride):
        yield stretch(start / 1000, min(start + (PAGE_POINTS - 1) * stride, last) / 1000)
    if answered and (silent := [name for name in queries if name not in answered]):
        note(f"no data for {', '.join(silent)}")


def _braced(labels: Iterable[tuple[str, str]]) -> str:
    pairs = ",".join(f'{name}="{value}"' for name, value in labels)
    return f"{{{pairs}}}" if pairs else ""
