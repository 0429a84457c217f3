"""Put incidents in the log."""

import logging
from collections.abc import Iterable
from functools import partial

from agent.durations import format_duration
from agent.incidents.incident import Event, Incident, Tier
from agent.runtime.worker import Worker

MOST_SERVICES_TOLD = 10  # Of one incident, beyond those in its other news.

log = logging.getLogger(__name__)


class Announcer:
    """On a thread, as a starved journal stops reading just when there is news."""

    def __init__(self) -> None:
        self._worker = Worker("incidents", backlog=64)
        self._number, self._told = 0, set[str]()

    def announce(self, events: Iterable[Event]) -> None:
        for event in events:
            self._note(event.incident)
            if not self._worker.submit(partial(_log, event)):
                _log(event)

    def follow(self, incident: Incident, time: float) -> None:
        """A culprit may show only later, or change, without any other news."""
        if self._note(incident) and len(self._told) <= MOST_SERVICES_TOLD:
            self.announce([Event("blamed", time, incident)])

    def finish(self) -> None:
        self._worker.finish(timeout=3)

    def _note(self, incident: Incident) -> bool:
        """Whether its first culprit is news."""
        if incident.number != self._number:
            self._number, self._told = incident.number, set()
        culprit = incident.culprit or ""
        is_news = bool(culprit) and culprit not in self._told
        if is_news and len(self._told) <= MOST_SERVICES_TOLD:
            self._told.add(culprit)
        return is_news


def _log(event: Event) -> None:
    incident = event.incident
    if event.kind == "closed":
        lasted = format_duration(round(max(0, event.time - incident.start)))
        fate = f"{incident.outcome} after {lasted}"
        log.info("incident %d ended as %s: %s", incident.number, fate, incident.explain())
        return
    tier = event.tier.name.lower()
    opened = f"opened as {tier}" if event.tier > Tier.ANOMALY else "opened"
    changes = {"opened": opened, "joined": "spread", "escalated": f"became {tier}", "blamed": "has a culprit"}
    level = logging.ERROR if event.tier == Tier.CRITICAL else logging.WARNING
    log.log(
        level, "incident %d %s: %s", incident.number, changes[event.kind], incident.explain(event.feature)
    )
