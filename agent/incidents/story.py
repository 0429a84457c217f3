"""An incident with its course: what came first, what followed, and how it ended."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from agent.incidents.incident import CRASH, Event, Incident

FIRST_NEWS, LAST_NEWS = 30, 20  # Kept of an incident that has more.


@dataclass(frozen=True)
class Moment:
    time: float
    text: str
    tier: str = ""  # The one that it reached.


@dataclass(frozen=True)
class Story:
    incident: Incident
    step: float
    news: tuple[Moment, ...] = ()
    onsets: tuple[Moment, ...] = ()
    crashed_at: float | None = None  # The last sample before the host went down without a shutdown.

    @property
    def moments(self) -> list[Moment]:
        incident, moments = self.incident, [*self.onsets, *self.news]
        if self.crashed_at is not None:
            moments.append(Moment(self.crashed_at, f"the last sample before {CRASH}"))
        if incident.end is not None and incident.features:
            moments.append(Moment(incident.end, f"the incident ended: {incident.course}"))
        return sorted(moments, key=lambda moment: moment.time)

    def after(self, event: Event) -> "Story":
        story = replace(self, incident=event.incident)
        if event.kind == "closed":  # That is in the incident.
            return story
        tier = event.tier.name.lower() if event.kind in ("opened", "escalated") else ""
        text = f"the incident {event.headline}: {event.incident.explain(event.feature, most=1)}"
        return story.with_news(Moment(event.time, text, tier))

    def with_news(self, moment: Moment) -> "Story":
        news = (*self.news, moment)
        return replace(self, news=news[:FIRST_NEWS] + news[FIRST_NEWS:][-LAST_NEWS:])

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Story":
        def moments(items: Iterable[dict[str, Any]]) -> tuple[Moment, ...]:
            return tuple(Moment(**item) for item in items)

        incident = Incident.from_json(fields["incident"])
        news, onsets = moments(fields["news"]), moments(fields["onsets"])
        return cls(incident, fields["step"], news, onsets, fields["crashed_at"])
