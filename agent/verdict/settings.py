"""What users can say about the verdict."""

from dataclasses import dataclass
from typing import Annotated

from agent.schema import HOUR, MINUTE, Duration, InSeconds, NonNegative, PositiveDuration, Range

HOLD_SAMPLES = 30


@dataclass(frozen=True)
class VerdictSettings:
    sensitivity: Annotated[float, Range(0.001, 1000)] = 1  # Multiplies the score.
    sustain: Annotated[float, InSeconds, Range(0, 2 * MINUTE)] = 10  # Shorter bursts count only in averages.
    hold: Duration | None = None  # An incident ends after this long without evidence.
    accept_after: PositiveDuration = 2 * HOUR
    surprise_weight: NonNegative = 1  # 0 leaves the verdict to the rules that have a `verdict_weight`.

    def hold_at(self, step: float) -> float:
        """By default, as long as it takes to see enough calm samples."""
        usual = min(max(HOLD_SAMPLES * step, 5 * MINUTE), 30 * MINUTE)
        return usual if self.hold is None else self.hold
