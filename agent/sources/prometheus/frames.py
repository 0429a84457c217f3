"""Series as the columns of frames."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from agent.errors import UserError
from agent.features.featureset import MAX_FEATURES
from agent.frame import Frame
from agent.sources.prometheus.reply import PAGE_POINTS, Series

MAX_CELLS = 50_000_000

Labels = tuple[tuple[str, str], ...]


class Columns:
    """Columns are numbered until the end, when it is known which labels tell their series apart."""

    def __init__(self, source: str, of_one_host: Collection[str] = ()) -> None:
        self.source, self.of_one_host = source, of_one_host
        self._host: Labels | None = None
        self._numbers: dict[tuple[str, Labels], str] = {}

    @property
    def answered(self) -> set[str]:
        return {name for name, _ in self._numbers}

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


def _braced(labels: Iterable[tuple[str, str]]) -> str:
    pairs = ",".join(f'{name}="{value}"' for name, value in labels)
    return f"{{{pairs}}}" if pairs else ""
