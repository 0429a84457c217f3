"""An incident, and how it reads."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from agent.text import figure

# "dismissed": its end was not seen, through maintenance, relearning, muting, an outage or missing values.
Outcome = Literal["recovered", "accepted", "dismissed"]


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

    def explain(self) -> str:
        """Names are as the outside gave them, so escape the result for where it goes."""
        parts = [str(lead) for lead in self.leads[:3]]
        parts += [f"top process {process.name} ({process.pid})" for process in self.processes[:1]]
        return "; ".join(parts)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Incident":
        nested = {
            "rules": tuple(fields["rules"]),
            "leads": tuple(Lead(**lead) for lead in fields["leads"]),
            "processes": tuple(Process(**process) for process in fields["processes"]),
        }
        return cls(**{**fields, **nested})


@dataclass(frozen=True)
class Event:
    """An incident is escalated when it becomes critical, and joined when it gains a leading feature."""

    kind: Literal["opened", "joined", "escalated", "closed"]
    time: float
    incident: Incident
