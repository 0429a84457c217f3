"""Who is behind an incident, and how that reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from agent.features.settings import Resource
from agent.incidents.harm import roughly
from agent.text import figure, in_bytes

Change = Literal["rose", "largest", "limited", "killed", "stopped", "idle", "unexplained", "unseen"]
TOPICS: Mapping[Resource, str] = {
    "cpu": "CPU",
    "core": "CPU",
    "memory": "memory",
    "tasks": "tasks",
    "reads": "disk I/O",
    "writes": "disk I/O",
    "operations": "disk I/O",
    "space": "disk space",
    "kills": "OOM kills",
}


@dataclass(frozen=True)
class Cause:
    """Its figures are finite. They are cores, bytes, tasks or kills, and for disk I/O a second."""

    feature: str  # Whose change it explains.
    topic: str  # Causes with the same one explain the same change.
    resource: Resource | None  # None where work fell.
    change: Change
    service: str = ""  # Empty for nobody.
    amount: float = 0  # Its change.
    share: float = 0  # Of the host's change, or 0 where that is beside the point.
    level: float = 0  # Its use afterwards.
    seconds: float = 0  # Over which it changed.
    host_rise: float = 0  # At its greatest.
    harm_since: float | None = None  # When the rise behind a lasting harm began.
    # The service's main process, if it was seen.
    program: str = ""
    pid: int = 0
    unit: str | None = None

    @property
    def who(self) -> str:
        """A container's or a login's name says little without its program."""
        is_plain = (
            not self.program or self.service == self.program or self.service.endswith((".service", ")"))
        )
        return self.service if is_plain else f"{self.service} ({self.program})"

    def __str__(self) -> str:
        return f"{self.who} {self._deed()}" if self.service else self._nobody()

    def _nobody(self) -> str:
        if self.change == "unseen":
            return "disk I/O is not accounted to services here"
        if self.resource == "kills":
            return "the OOM killer's victim is unknown"
        return f"no service explains the {f'rise in {TOPICS[self.resource]}' if self.resource else 'fall'}"

    def _deed(self) -> str:
        match self.change:
            case "rose":
                return self._rise() + (f", {self.share:.0%} of the rise" if self.share else "")
            case "largest":
                return (
                    f"uses the most {TOPICS[self.resource or 'cpu']}, {self.share:.0%}; the rise was not seen"
                )
            case "limited":
                return f"is at its own limit of {TOPICS[self.resource or 'cpu']}"
            case "killed":
                times = f" {self.amount:.0f} times" if self.amount > 1 else ""
                return f"was hit by the OOM killer{times}"
        return "stopped" if self.change == "stopped" else "fell idle while requests kept coming"

    def _rise(self) -> str:
        time = roughly(self.seconds) if self.seconds >= 60 else f"{max(self.seconds, 1):.0f} s"
        match self.resource:
            case "memory":
                return f"grew by {in_bytes(self.amount)} in {time}"
            case "tasks":
                return f"grew by {figure(self.amount)} tasks in {time}"
            case "space":
                return f"wrote {in_bytes(self.amount)} in {time}"
            case "reads" | "writes":
                verb = "read" if self.resource == "reads" else "wrote"
                return f"{verb} {in_bytes(self.amount)}/s more for {time}"
            case "operations":
                return f"did {figure(self.amount)} more disk operations a second for {time}"
        return f"took {self.amount:.1f} more cores for {time}"
