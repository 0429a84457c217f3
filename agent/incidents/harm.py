"""A harm, and how it reads."""

from dataclasses import dataclass, replace

from agent.features.settings import HarmKind
from agent.schema import DAY, HOUR, MINUTE
from agent.text import figure


@dataclass(frozen=True)
class Harm:
    """Its figures are finite, and in the feature's own unit."""

    kind: HarmKind
    feature: str
    subject: str  # What an operator calls it.
    critical: bool
    seen: float  # The worst so far.
    limit: float  # The ceiling, the limit that was passed, or for silence the least that is usual.
    seconds_left: float | None = None  # For exhaustion, if there is a forecast.
    extent: str = ""  # For errors, how much is lost.
    ended: bool = False

    def __str__(self) -> str:
        against = {"exhaustion": " of", "silence": ", usually over"}.get(self.kind, ", limit")
        return f"{self.headline} ({self.feature} {figure(self.seen)}{against} {figure(self.limit)})"

    def has_stayed(self, level: float, seconds: float) -> bool:
        """Whether it has ended only by becoming the new normal, as silence alone can."""
        return self.kind == "silence" and level < (self.limit if seconds >= DAY else 2 * self.seen)

    @property
    def trouble(self) -> str:
        """Without figures, so that it is the same on every host that has it."""
        match self.kind:
            case "exhaustion":
                return f"{self.subject} is running out"
            case "silence":
                return f"{self.subject} has fallen off"
        return replace(self, extent="", ended=False).headline

    @property
    def headline(self) -> str:
        subject, is_, has = self.subject, *(("was", "had") if self.ended else ("is", "has"))
        match self.kind:
            case "exhaustion" if self.seconds_left is None:
                return f"{subject} {is_} {'' if self.seen >= self.limit else 'nearly '}used up"
            case "exhaustion" if self.seconds_left is not None:
                verb = "was to run" if self.ended else "runs"
                return f"{subject} {verb} out in about {roughly(self.seconds_left)}"
            case "saturation":
                return f"work {is_} waiting for {subject}"
            case "errors":
                return f"work {is_} being lost to {subject}" + (self.extent and f": {self.extent}")
            case "damage":
                return f"there {is_} {subject}"
        return f"{subject} {has} fallen to {self.seen / self.limit:.0%} of what is usual"


def roughly(seconds: float) -> str:
    """A forecast is good for one or two digits."""
    if seconds >= 2 * DAY:
        return f"{round(seconds / DAY)} days"
    if seconds >= 1.5 * HOUR:
        return f"{round(seconds / HOUR)} h"
    minutes = seconds / MINUTE
    return f"{5 * round(minutes / 5) if minutes > 15 else max(1, round(minutes))} min"
