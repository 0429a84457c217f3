"""Put incidents in the log."""

import logging
from collections.abc import Iterable
from functools import partial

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

    def new_culprit(self, incident: Incident, time: float) -> list[Event]:
        """A culprit may show only later, or change, without any other news."""
        is_news = self._note(incident) and len(self._told) <= MOST_SERVICES_TOLD
        return [Event("blamed", time, incident)] if is_news else []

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
    level = logging.ERROR if event.tier == Tier.CRITICAL else logging.WARNING
    level = logging.INFO if event.kind == "closed" else level
    log.log(level, "incident %d %s: %s", incident.number, event.headline, incident.explain(event.feature))
