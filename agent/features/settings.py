"""What users can say about a feature."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from agent.schema import HOUR, InSeconds, NonNegative, Positive, Range

HarmKind = Literal["exhaustion", "saturation", "errors", "silence"]


@dataclass(frozen=True)
class FeatureSettings:
    """None leaves a key as the earlier patterns set it."""

    mode: Literal["judge", "export", "off"] | None = None
    direction: Literal["up", "down", "both"] | None = None
    min_deviation: NonNegative | None = None
    min_relative_deviation: NonNegative | None = None
    transform: Literal["none", "log", "sqrt", "power"] | None = None
    offset: NonNegative | None = None  # The c of log(x + c).
    power: Annotated[float, Range(0.01, 2)] | None = None
    at_most: Positive | None = None  # No band reaches beyond it.

    # What the feature means.
    harm: Literal[HarmKind, "none"] | None = None
    subject: str | None = None  # What an operator calls it.
    ceiling: Positive | None = None
    warning_above: NonNegative | None = None
    critical_above: NonNegative | None = None
    lasting: Annotated[float, InSeconds, Range(0, 2 * HOUR)] | None = None
    times_usual: NonNegative | None = None  # Raises the limits to this many times a busy hour's level.
    work: tuple[str, ...] | None = None  # The features that count the work which it is set against.
    idle_below: NonNegative | None = None  # Less work than this is mere chatter.

    @property
    def harm_kind(self) -> HarmKind | None:
        """Without `harm`, a ceiling means exhaustion and a limit means saturation."""
        if self.mode != "judge" or self.harm == "none":
            return None
        has_limit = self.warning_above is not None or self.critical_above is not None
        return self.harm or ("exhaustion" if self.ceiling else "saturation" if has_limit else None)


def matches(name: str, pattern: str) -> bool:
    """A name matches itself too, even where it holds brackets, as in "CPU usage [%]"."""
    return name == pattern or fnmatchcase(name, pattern)
