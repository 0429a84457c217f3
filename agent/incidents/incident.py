"""An incident, and how it reads."""

from dataclasses import asdict, dataclass
from enum import IntEnum
from typing import Any, Literal

from agent.durations import format_duration
from agent.incidents.cause import Cause
from agent.incidents.harm import Harm
from agent.text import figure

# "dismissed": its end was not seen, through maintenance, relearning, muting, an outage or missing values.
Outcome = Literal["recovered", "accepted", "dismissed", "rebooted", "crashed"]
EventKind = Literal["opened", "joined", "escalated", "blamed", "closed"]
LAST_MINUTES = "the last minutes before the agent was cut off"
CRASH = "the host went down without a shutdown"


class Tier(IntEnum):
    """Each implies those below it."""

    NONE = 0
    ANOMALY = 1  # An incident is open.
    WARNING = 2  # Worth a ticket.
    CRITICAL = 3  # Worth waking someone.


@dataclass(frozen=True)
class Lead:
    """A feature behind an incident, at its worst, in its own unit. All figures are finite."""

    feature: str
    seen: float
    expected: float
    lower: float
    upper: float
    score: float  # Unlike the verdict's, this is 1 at the edge of the band.

    def __str__(self) -> str:
        return f"{self.feature} {figure(self.seen)}, usually {figure(self.lower)} to {figure(self.upper)}"


@dataclass(frozen=True)
class Process:
    name: str
    pid: int
    unit: str | None
    resource: Literal["cpu", "memory"]
    share: float  # Of the host's CPU time or memory.


@dataclass(frozen=True)
class Incident:
    number: int  # Counts up over the life of the state.
    start: float
    peak_score: float
    critical: bool
    rules: tuple[str, ...]  # And views.
    leads: tuple[Lead, ...]  # Worst first.
    processes: tuple[Process, ...] = ()
    end: float | None = None
    outcome: Outcome | None = None
    warning: bool = False  # Like `critical`, whether it ever was.
    harms: tuple[Harm, ...] = ()  # Those that last first, and the gravest first.
    causes: tuple[Cause, ...] = ()  # Likewise. `processes` are those of the services among them.
    like: int | None = None  # The incident that was called expected, for whose sake this one is no ticket.
    others: tuple[str, ...] = ()  # The surprising features that found no room among its leads.

    @property
    def tier(self) -> Tier:
        """The highest that it has reached."""
        return Tier.CRITICAL if self.critical else Tier.WARNING if self.warning else Tier.ANOMALY

    @property
    def features(self) -> tuple[str, ...]:
        """Those of its harms, and then its leads."""
        return tuple(
            dict.fromkeys([*(h.feature for h in self.harms), *(lead.feature for lead in self.leads)])
        )

    @property
    def culprit(self) -> str | None:
        """The service that explains its gravest feature, if any does."""
        first = self.causes[0] if self.causes else None
        return first.service if first and first.service and (first.feature,) == self.features[:1] else None

    @property
    def trouble(self) -> str:
        """What is wrong now, in the same words on every host that has it."""
        lasting = (harm.trouble for harm in self.harms if not harm.ended)
        return next(
            lasting, "an unexplained change" + "".join(f" in {lead.feature}" for lead in self.leads[:1])
        )

    @property
    def silent_features(self) -> tuple[str, ...]:
        return tuple(harm.feature for harm in self.harms if harm.kind == "silence" and not harm.ended)

    @property
    def course(self) -> str:
        if not self.features:  # It is only a moment.
            return self.outcome or "cut off"
        if self.end is None:
            return "still open"
        return f"{self.outcome} after {format_duration(round(self.end - self.start))}"

    def finding(self, feature: str) -> Harm | Lead:
        """Of one of its features."""
        findings: list[Harm | Lead] = [*self.harms, *self.leads]
        return next(finding for finding in findings if finding.feature == feature)

    def explain(self, first: str | None = None, most: int = 3) -> str:
        """It leads with the feature `first`. Names are as the outside gave them, so escape the result."""
        if not self.features:
            return {"crashed": CRASH, None: LAST_MINUTES}.get(self.outcome, "")
        texts = {lead.feature: str(lead) for lead in self.leads} | {h.feature: str(h) for h in self.harms}
        # Several features may show the same harm, and one of them is enough.
        same = {harm.feature: (harm.kind, harm.subject) for harm in self.harms}
        chosen: dict[object, list[str]] = {}
        for name in sorted(self.features, key=lambda name: name != first):
            chosen.setdefault(same.get(name, name), [texts[name]])
        for cause in self.causes:  # Each follows what it explains.
            chosen.get(same.get(cause.feature, cause.feature), []).append(str(cause))
        parts = [text for told in list(chosen.values())[:most] for text in told[:3]]
        if self.warning and not self.harms:
            parts[:1] = [f"an unexplained change: {part}" for part in parts[:1]]
        if not self.causes:  # 0.1.0 knew only the largest process.
            parts += [f"top process {process.name} ({process.pid})" for process in self.processes[:1]]
        return "; ".join(parts)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def to_document(self) -> dict[str, Any]:
        """For users, with its sentences."""
        return self.to_json() | {
            "harms": [asdict(harm) | {"text": str(harm)} for harm in self.harms],
            "causes": [asdict(cause) | {"who": cause.who, "text": str(cause)} for cause in self.causes],
            "culprit": self.culprit,
            "explanation": self.explain(),
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Incident:
        nested = {
            "rules": tuple(fields["rules"]),
            "others": tuple(fields.get("others", ())),
            "leads": tuple(Lead(**lead) for lead in fields["leads"]),
            "processes": tuple(Process(**process) for process in fields["processes"]),
            "harms": tuple(Harm(**harm) for harm in fields["harms"]),
            "causes": tuple(Cause(**cause) for cause in fields["causes"]),
        }
        return cls(**{**fields, **nested})


@dataclass(frozen=True)
class Event:
    """An incident is escalated when its tier rises, and joined by a new harm or feature."""

    kind: EventKind
    time: float
    incident: Incident
    tier: Tier = Tier.NONE  # As of this moment.
    feature: str | None = None  # What the news is about.

    @property
    def headline(self) -> str:
        """As in "incident 4 became critical"."""
        tier = self.tier.name.lower()
        return {
            "opened": f"opened as {tier}" if self.tier > Tier.ANOMALY else "opened",
            "joined": "spread",
            "escalated": f"became {tier}",
            "blamed": "has a culprit",
            "closed": f"ended as {self.incident.course}",
        }[self.kind]
