"""When an incident is critical."""

from agent.learning.context import Context
from agent.saved import shared
from agent.schema import MINUTE

CRITICAL_EVIDENCE, CRITICAL_AFTER = 6.3, MINUTE


class CriticalTier:
    """It takes a minute of heavy evidence in all, and lasts for as long as half of that weight remains."""

    grave_rows: int = shared("grave_rows")
    rows_left: int = shared("rows_left")

    def __init__(self, context: Context, hold_rows: int) -> None:
        self.rows_needed, self.hold_rows = context.rows(CRITICAL_AFTER), hold_rows
        self.grave_rows = self.rows_left = 0

    @property
    def is_up(self) -> bool:
        return self.rows_left > 0

    def tick(self, evidence: float) -> None:
        self.grave_rows += evidence >= CRITICAL_EVIDENCE
        needed = CRITICAL_EVIDENCE / 2 if self.is_up else CRITICAL_EVIDENCE
        if evidence < needed or self.grave_rows < self.rows_needed:
            self.rows_left = max(self.rows_left - 1, 0)
        else:
            self.rows_left = 1 + self.hold_rows // 2
