"""One host's replay, boiled down to what a trial reports."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from agent.errors import UserError
from agent.incidents.harm import Harm
from agent.incidents.incident import Event, Incident, Tier
from agent.offline.inputs.history import History
from agent.offline.replay.close_ups import CloseUps
from agent.pipeline import Judgement, Pipeline
from agent.record.record import Record


@dataclass(frozen=True, slots=True)
class Call:
    """An incident that someone would have been told of. The words are from when it reached its tier."""

    host: str
    number: int
    tier: str
    trouble: str
    feature: str
    explanation: str
    is_of_harm: bool  # Else it is of a change that lasts.
    start: float
    told_at: float
    paged_at: float | None
    end: float | None = None
    course: str = ""


@dataclass
class Outcome:
    host: str
    rows: int = 0
    first: float = 0
    last: float = 0
    calls: list[Call] = field(default_factory=list)
    anomalies: Counter[str] = field(default_factory=Counter)  # The other incidents, by their first feature.
    running_out: tuple[Harm, ...] = ()  # As of the last row.
    close_ups: list[Record] = field(default_factory=list)  # The worst of each trouble.
    notes: list[str] = field(default_factory=list)

    def conclude(self, incident: Incident, call: Call | None) -> None:
        if call:
            if incident.harms and call.paged_at is None and not call.is_of_harm:  # That says more.
                harm = replace(incident.harms[0], ended=False)
                call = replace(call, **_words(replace(incident, harms=(harm,))))
            self.calls.append(replace(call, end=incident.end, course=incident.course))
        else:
            self.anomalies.update(incident.features[:1])


def judged(
    host: str, history: History, pipeline: Pipeline, listeners: Iterable[Callable[[Judgement], None]]
) -> Outcome:
    if not history.timed:
        raise UserError("there is no time column (see --time-column, --step), and a verdict is about time")
    outcome, calls = Outcome(host, len(history), history.spool.first, history.spool.last), dict[int, Call]()
    close_ups, was_ready = CloseUps(history, pipeline, least_tier=Tier.WARNING), False

    for frame in history.frames():
        judgement = pipeline.process(frame)
        for listener in (close_ups.add, *listeners):
            listener(judgement)
        for event in judgement.events:
            if event.kind == "closed":
                outcome.conclude(event.incident, calls.pop(event.incident.number, None))
            elif event.tier >= Tier.WARNING:
                calls[event.incident.number] = _after(event, host, calls.get(event.incident.number))
        was_ready = was_ready or not np.isnan(judgement.verdict.score).all()
    if incident := pipeline.open_incident:
        outcome.conclude(incident, calls.get(incident.number))
    if not (was_ready or outcome.calls):
        raise UserError("no verdict: its values end before the warm-up does")
    outcome.running_out = tuple(harm for harm in judgement.verdict.harms[-1] if harm.kind == "exhaustion")
    outcome.close_ups = _worst_of_each_trouble(close_ups.worst(), outcome.calls)
    return outcome


def _worst_of_each_trouble(records: list[Record], calls: list[Call]) -> list[Record]:
    troubles = {call.number: call.trouble for call in calls}
    worst = {troubles.get(record.story.incident.number): record for record in reversed(records)}
    return [record for trouble, record in worst.items() if trouble]


def _after(event: Event, host: str, before: Call | None) -> Call:
    incident, is_page = event.incident, event.tier == Tier.CRITICAL
    if before and (before.paged_at is not None or not is_page):
        return before
    return Call(
        host,
        incident.number,
        event.tier.name.lower(),
        start=incident.start,
        told_at=before.told_at if before else event.time,
        paged_at=event.time if is_page else None,
        **_words(incident),
    )


def _words(incident: Incident) -> dict[str, Any]:
    lasting = [harm for harm in incident.harms if not harm.ended]
    feature = lasting[0].feature if lasting else incident.leads[0].feature if incident.leads else ""
    words = {"trouble": incident.trouble, "feature": feature, "explanation": incident.explain(feature)}
    return words | {"is_of_harm": bool(lasting)}
