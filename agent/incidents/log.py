"""The recent incidents, and the changes to them that the caller has not yet been told."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from agent.incidents.harm import Harm
from agent.incidents.incident import Event, EventKind, Incident, Outcome, Tier
from agent.incidents.likeness import is_like

KEPT_INCIDENTS = 100


class IncidentLog:
    def __init__(self, incidents: Iterable[Incident] = ()) -> None:
        self.incidents = list(incidents)  # Oldest first; only the last can be open.
        self.expected: tuple[Incident, ...] = ()  # Those that the operator has called so.
        self._events: list[Event] = []

    @property
    def current(self) -> Incident | None:
        return self.incidents[-1] if self.incidents and self.incidents[-1].end is None else None

    @property
    def total(self) -> int:
        return self.incidents[-1].number if self.incidents else 0

    def open(self, time: float) -> None:
        """Blank, and not yet announced."""
        incident = Incident(self.total + 1, time, 0, False, (), ())
        self.incidents = [*self.incidents[1 - KEPT_INCIDENTS :], incident]

    def adopt(self, incident: Incident) -> None:
        """As it was recorded elsewhere, in place of what is known of it here."""
        earlier = [each for each in self.incidents if each.number < incident.number]
        self.incidents = [*earlier[1 - KEPT_INCIDENTS :], incident]

    def revise(self, **changes: Any) -> None:
        self.incidents[-1] = replace(self.incidents[-1], **changes)

    def note_harms(self, harms: tuple[Harm, ...]) -> None:
        """Those that last now. Each of the others is kept as ended, and each as critical if it ever was."""
        if tuple(harm for harm in self.incidents[-1].harms if not harm.ended) == harms:
            return
        earlier = {harm.feature: harm for harm in self.incidents[-1].harms}
        lasting = [
            replace(harm, critical=earlier.pop(harm.feature, harm).critical or harm.critical)
            for harm in harms
        ]
        ended = sorted((replace(harm, ended=True) for harm in earlier.values()), key=lambda h: not h.critical)
        self.revise(harms=(*lasting, *ended))

    def is_expected(self, loud_others: tuple[str, ...]) -> bool:
        """Whether the open incident's surprise is the like of an expected one, which it then names."""
        incident = self.incidents[-1]
        like = next((each.number for each in self.expected if is_like(incident, loud_others, each)), None)
        if like and not incident.warning and like not in (incident.like, incident.number):
            self.revise(like=like)
        return like is not None

    def close(self, time: float, outcome: Outcome) -> None:
        if incident := self.current:
            self.note_harms(())
            self.revise(end=max(time, incident.start), outcome=outcome)
            self.announce("closed", time)

    def announce(
        self, kind: EventKind, time: float, tier: Tier = Tier.NONE, feature: str | None = None
    ) -> None:
        self._events.append(Event(kind, time, self.incidents[-1], tier, feature))

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events
