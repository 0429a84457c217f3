"""Put incidents in the log, with the processes behind them."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

from agent.durations import format_duration
from agent.incidents.incident import Event, Incident, Process, Tier
from agent.runtime.worker import Worker
from agent.sources.host.processes import top_processes

Resource = Literal["cpu", "memory"]
_WORDS: dict[Resource, set[str]] = {
    "cpu": {"cpu", "load", "context"},
    "memory": {"memory", "swap", "oom", "faults"},
}

log = logging.getLogger(__name__)


class Announcer:
    """Looking at processes takes a while, so it happens on a thread, once per incident and resource."""

    def __init__(self, name_processes: Callable[[int, tuple[Process, ...]], None]) -> None:
        self._name_processes = name_processes
        self._worker = Worker("incidents", backlog=64)
        self._concerns: tuple[int, list[Resource]] | None = None
        self._number = 0
        self._found: dict[Resource, tuple[Process, ...]] = {}

    def announce(self, events: Iterable[Event]) -> None:
        for event in events:
            if not self._worker.submit(partial(self._report, event)):
                _log(event)

    def follow(self, incident: Incident) -> None:
        """Features also join quietly, and change places, without an event."""
        if (concerns := (incident.number, resources_of(incident))) != self._concerns:
            self._concerns = concerns
            self._worker.submit(partial(self._investigate, incident))

    def finish(self) -> None:
        self._worker.finish(timeout=3)

    def _report(self, event: Event) -> None:
        try:
            event = replace(event, incident=self._investigate(event.incident))
        finally:
            _log(event)

    def _investigate(self, incident: Incident) -> Incident:
        if incident.number != self._number:
            self._number, self._found = incident.number, {}
            for process in incident.processes:  # Named before a restart.
                self._found[process.resource] = (*self._found.get(process.resource, ()), process)
        concerned = resources_of(incident)
        for resource in concerned:
            if resource not in self._found and incident.end is None:
                self._found[resource] = tuple(top_processes(resource))
        order = dict.fromkeys([*concerned, *self._found])
        processes = tuple(process for resource in order for process in self._found.get(resource, ()))
        self._name_processes(incident.number, processes)
        return replace(incident, processes=processes)


def resources_of(incident: Incident) -> list[Resource]:
    """What its features are about, the worst first. Nobody is to blame for a fall, or for a slow disk."""
    risen = [harm.feature for harm in incident.harms if harm.kind != "silence"]
    risen += [lead.feature for lead in incident.leads if lead.seen > lead.expected]
    named = [set(name.rpartition(":")[2].split("_")) for name in risen]
    found = [r for words in named if not words & {"iowait", "steal"} for r in _WORDS if words & _WORDS[r]]
    return list(dict.fromkeys(found))


def _log(event: Event) -> None:
    incident = event.incident
    if event.kind == "closed":
        lasted = format_duration(round(max(0, event.time - incident.start)))
        fate = f"{incident.outcome} after {lasted}"
        log.info("incident %d ended as %s: %s", incident.number, fate, incident.explain())
        return
    tier = event.tier.name.lower()
    opened = f"opened as {tier}" if event.tier > Tier.ANOMALY else "opened"
    change = {"opened": opened, "joined": "spread", "escalated": f"became {tier}"}[event.kind]
    level = logging.ERROR if event.tier == Tier.CRITICAL else logging.WARNING
    log.log(level, "incident %d %s: %s", incident.number, change, incident.explain(event.feature))
