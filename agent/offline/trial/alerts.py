"""The alerts that really fired, and which of them were about the same trouble as a page or a ticket."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from agent.durations import format_duration
from agent.offline.inputs.loading import Reading
from agent.offline.trial.candidates import Candidate
from agent.offline.trial.outcome import Call
from agent.schema import MINUTE
from agent.sources.prometheus.queries import HOST_LABELS, MATCHER
from agent.text import without_port

if TYPE_CHECKING:
    from agent.sources.prometheus.client import Prometheus

# Nobody is told of the last two severities.
FIRING = 'max_over_time(ALERTS{{alertstate="firing",instance!="",severity!~"(?i)none|info",{}}}[{}])'
PAGING = ("critical", "page")  # Severities.
FLICKER = 5 * MINUTE  # An alert that is back within this is the same one.
NEAR = 15 * MINUTE  # An alert and an incident that come this close are taken to be about the same.
STANDING_SHARE = 0.5  # Of the trial. An alert that fires for longer would match everything.


@dataclass(frozen=True, slots=True)
class Alert:
    host: str
    name: str
    severity: str
    start: float
    end: float


class Match(NamedTuple):
    call: Call
    alert: Alert  # The first of those that fired for it, and for a page the first that paged.

    @property
    def lead(self) -> float:
        """The seconds by which hostsigma was earlier. A page is set against a page, where there are both."""
        paged_at = self.call.paged_at if self.alert.severity.lower() in PAGING else None
        return self.alert.start - (paged_at or self.call.told_at)


class Comparison(NamedTuple):
    alerts: list[Alert]
    both: list[Match]
    only_calls: list[Call]
    only_alerts: list[Alert]


def fired(
    server: Prometheus, reading: Reading, candidates: Sequence[Candidate], selector: str
) -> list[Alert]:
    """For these hosts. One that names another port of a host, as its database's, counts as the host's."""
    step, hosts = reading.step or MINUTE, _by_instance(candidates)
    found: dict[tuple[str, str, str], list[Alert]] = defaultdict(list)
    for page in server.query_range(_query(selector, format_duration(step)), reading.start, reading.end, step):
        page.require_whole()
        for series in page.series:
            instance, name, severity = (
                series.labels.get(k, "") for k in ("instance", "alertname", "severity")
            )
            if not (len(series.times) and (host := hosts.get(instance) or hosts.get(without_port(instance)))):
                continue
            own, gap = found[instance, name, severity], max(FLICKER, 1.5 * step)
            for times in np.split(series.times, np.flatnonzero(np.diff(series.times) > gap) + 1):
                if own and times[0] - own[-1].end <= gap:  # It goes on from the last page.
                    own[-1] = replace(own[-1], end=times.item(-1))
                else:
                    own.append(Alert(host, name, severity, times.item(0), times.item(-1)))
    return sorted((alert for own in found.values() for alert in own), key=lambda alert: alert.start)


def compare(calls: Iterable[Call], alerts: list[Alert], seconds: float) -> Comparison:
    """`alerts` are in the order of their starts, and `seconds` is the trial's length."""
    of_host, both, only_calls, matched = defaultdict(list), [], [], set()
    for alert in alerts:
        if alert.end - alert.start <= STANDING_SHARE * seconds:
            of_host[alert.host].append(alert)
    for call in calls:
        start, end = call.told_at - NEAR, (call.end or np.inf) + NEAR
        if near := [alert for alert in of_host[call.host] if alert.start <= end and alert.end >= start]:
            pages = [alert for alert in near if call.paged_at and alert.severity.lower() in PAGING]
            both.append(Match(call, (pages or near)[0]))
            matched.update(near)
        else:
            only_calls.append(call)
    return Comparison(alerts, both, only_calls, [alert for alert in alerts if alert not in matched])


def _query(selector: str, window: str) -> str:
    """Not those that contradict the selector, as another cluster's do. A host has many ports and jobs."""
    parts = [FIRING.format('alertname!=""', window)]
    for match in re.finditer(MATCHER, selector):
        if (label := match[1]) not in HOST_LABELS:
            fitting, without = (FIRING.format(matcher, window) for matcher in (match[0], f'{label}=""'))
            parts.append(f"({fitting} or {without})")
    return f"max by (alertname, severity, instance) ({' and '.join(parts)})"


def _by_instance(candidates: Sequence[Candidate]) -> dict[str, str]:
    """Also by the name without its port, where that is one host's alone."""
    machines = defaultdict(list)
    for candidate in candidates:
        machines[without_port(candidate.instance)].append(candidate.name)
    unique = {machine: names[0] for machine, names in machines.items() if len(names) == 1}
    return unique | {candidate.instance: candidate.name for candidate in reversed(candidates)}
