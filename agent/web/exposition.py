"""Metrics in both Prometheus formats.

Series seldom change and values always do. So the library's encoder writes the series once, as a template,
and a scrape only fills in the numbers, which takes a tenth of the time.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder

from agent.web.routes import Request, Response, Route


class Family(NamedTuple):
    """A counter if its name ends in `_total`, else a gauge. An unknown value is NaN."""

    name: str
    help: str
    values: Sequence[float]
    labels: tuple[str, ...] = ()
    series: tuple[tuple[str, ...], ...] = ((),)  # For each value, the values of its labels.


def metrics_route(collect: Callable[[], Iterable[Family]]) -> Route:
    def answer(request: Request) -> Response:
        return encode(list(collect()), request.headers.get("Accept", ""))

    return Route(answer, "scrapers")


def encode(families: Sequence[Family], accept: str) -> Response:
    layout = _Layout([(family.name, family.help, family.labels, family.series) for family in families])
    template, content_type = _template(layout, accept)
    body = template % tuple([float(value) for family in families for value in family.values])
    for ours, theirs in ((b" nan\n", b" NaN\n"), (b" inf\n", b" +Inf\n"), (b" -inf\n", b" -Inf\n")):
        body = body.replace(ours, theirs)
    return Response(body, content_type)


class _Layout(tuple[tuple[str, str, tuple[str, ...], tuple[tuple[str, ...], ...]], ...]):
    """Families without their values, as a collector of zeros."""

    def collect(self) -> Iterable[Metric]:
        for name, text, labels, series in self:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(name, text, labels=labels)
            for values in series:
                # Names from the kernel need not be UTF-8, and one such label would fail the whole scrape.
                family.add_metric([value.encode(errors="backslashreplace").decode() for value in values], 0)
            yield family


@lru_cache(maxsize=4)
def _template(layout: _Layout, accept: str) -> tuple[bytes, str]:
    encoder, content_type = choose_encoder(accept)
    lines = encoder(layout).replace(b"%", b"%%").split(b"\n")
    slots = [line if line[:1] in b"#" else line.rpartition(b" ")[0] + b" %r" for line in lines]
    return b"\n".join(slots), content_type
