"""What users can say about the verdict."""

from dataclasses import dataclass
from typing import Annotated

from agent.schema import HOUR, MINUTE, Duration, PositiveDuration, Range


@dataclass(frozen=True)
class VerdictSettings:
    sensitivity: Annotated[float, Range(0.001, 1000)] = 1  # Multiplies the score.
    hold: Duration = 2 * MINUTE  # An incident ends after this long without evidence.
    accept_after: PositiveDuration = 4 * HOUR
