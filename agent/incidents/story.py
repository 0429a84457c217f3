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
    host: str = ""
    news: tuple[Moment, ...] = ()
    onsets: tuple[Moment, ...] = ()

    @property
    def moments(self) -> list[Moment]:
        incident, moments = self.incident, [*self.onsets, *self.news]
        if incident.features and not self.news:  # It is from before records were kept.
            moments.append(Moment(incident.start, "the incident opened"))
        if incident.end is not None:
            ending = f"the incident ended: {incident.course}"
            moments.append(
                Moment(
                    incident.end,
                    f"the last sample before {CRASH}" if incident.outcome == "crashed" else ending,
                )
            )
        return sorted(moments, key=lambda moment: moment.time)

    def after(self, event: Event) -> Story:
        story = replace(self, incident=event.incident)
        if event.kind == "closed":  # That is in the incident.
            return story
        tier = event.tier.name.lower() if event.kind in ("opened", "escalated") else ""
        text = f"the incident {event.headline}: {event.incident.explain(event.feature, most=1)}"
        return story.with_news(Moment(event.time, text, tier))

    def with_news(self, moment: Moment) -> Story:
        news = (*self.news, moment)
        return replace(self, news=news[:FIRST_NEWS] + news[FIRST_NEWS:][-LAST_NEWS:])

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Story:
        def moments(items: Iterable[dict[str, Any]]) -> tuple[Moment, ...]:
            return tuple(Moment(**item) for item in items)

        incident = Incident.from_json(fields["incident"])
        news, onsets = moments(fields["news"]), moments(fields["onsets"])
        return cls(incident, fields["step"], fields["host"], news, onsets)
