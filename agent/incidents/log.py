"""The recent incidents, and the changes to them that the caller has not yet been told."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from agent.incidents.incident import Event, Incident, Lead, Outcome, Process

KEPT_INCIDENTS = 100


class IncidentLog:
    def __init__(self, incidents: Iterable[Incident] = ()) -> None:
        self.incidents = list(incidents)  # Oldest first; only the last can be open.
        self._events: list[Event] = []

    @property
    def current(self) -> Incident | None:
        return self.incidents[-1] if self.incidents and self.incidents[-1].end is None else None

    @property
    def total(self) -> int:
        return self.incidents[-1].number if self.incidents else 0

    def open(self, time: float, peak_score: float, rules: tuple[str, ...], leads: tuple[Lead, ...]) -> None:
        incident = Incident(self.total + 1, time, peak_score, False, rules, leads)
        self.incidents = [*self.incidents[1 - KEPT_INCIDENTS :], incident]
        self.announce("opened", time)

    def revise(self, **changes: Any) -> None:
        self.incidents[-1] = replace(self.incidents[-1], **changes)

    def close(self, time: float, outcome: Outcome) -> None:
        if incident := self.current:
            self.revise(end=max(time, incident.start), outcome=outcome)
            self.announce("closed", time)

    def announce(self, kind: Literal["opened", "joined", "escalated", "closed"], time: float) -> None:
        self._events.append(Event(kind, time, self.incidents[-1]))

    def name_processes(self, number: int, processes: tuple[Process, ...]) -> None:
        self.incidents = [
            replace(i, processes=processes) if i.number == number else i for i in self.incidents
        ]

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events
