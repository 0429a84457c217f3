"""What users can say about a feature."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from agent.schema import HOUR, InSeconds, NonNegative, Positive, Range

HarmKind = Literal["exhaustion", "saturation", "errors", "damage", "silence"]
# What a service can use. `core` is CPU time too, where one core's worth is enough to matter.
Resource = Literal["cpu", "core", "memory", "tasks", "reads", "writes", "operations", "space", "kills"]


@dataclass(frozen=True)
class FeatureSettings:
    """None leaves a key as the earlier patterns set it."""

    mode: Literal["judge", "export", "off"] | None = None
    judged_for: Literal["all", "harm", "surprise"] | None = None  # Only `all` includes the rules.
    direction: Literal["up", "down", "both"] | None = None
    min_deviation: NonNegative | None = None
    min_relative_deviation: NonNegative | None = None
    transform: Literal["none", "log", "sqrt", "power"] | None = None
    offset: NonNegative | None = None  # The c of log(x + c).
    power: Annotated[float, Range(0.01, 2)] | None = None
    at_most: Positive | None = None  # No band reaches beyond it.
    counter: bool | None = None  # In history, it is judged by its rate.

    # What the feature means.
    harm: Literal[HarmKind, "none"] | None = None
    subject: str | None = None  # What an operator calls it.
    ceiling: Positive | None = None
    warning_above: NonNegative | None = None
    critical_above: NonNegative | None = None
    lasting: Annotated[float, InSeconds, Range(0, 2 * HOUR)] | None = None
    grace: Annotated[float, InSeconds, Range(0, 2 * HOUR)] | None = None  # For a feature that is new.
    times_usual: NonNegative | None = None  # Raises the limits to this many times a busy hour's level.
    work: tuple[str, ...] | None = None  # The features that count the work which it is set against.
    idle_below: NonNegative | None = None  # Less work than this is mere chatter.
    blame: tuple[Resource, ...] | None = None  # Whose use of what may explain a rise, likeliest first.
    is_uptime: bool | None = None  # It counts the seconds since the host booted.

    @property
    def harm_kind(self) -> HarmKind | None:
        """Without `harm`, a ceiling means exhaustion and a limit means saturation."""
        if self.mode != "judge" or self.harm == "none" or self.judged_for == "surprise":
            return None
        has_limit = self.warning_above is not None or self.critical_above is not None
        return self.harm or ("exhaustion" if self.ceiling else "saturation" if has_limit else None)


def split_name(name: str) -> tuple[str, str]:
    """The device, which is empty for the whole host, and the feature's own name."""
    device, _, own_name = name.rpartition(":")
    return device, own_name


def matches(name: str, pattern: str) -> bool:
    """A name matches itself too, even where it holds brackets, as in "CPU usage [%]"."""
    return name == pattern or fnmatchcase(name, pattern)
