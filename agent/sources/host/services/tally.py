"""What one reading finds, as the cgroups and the processes add to it."""

from collections import defaultdict
from dataclasses import dataclass, field

from agent.accounting.usage import Key


@dataclass
class Tally:
    seconds: float  # Since the last reading. 0 for the first, which has nothing to count from.
    is_thorough: bool  # Whether to read what has been idle too.
    memory_bytes: float  # The host's.
    swap_bytes: float
    free_swap_bytes: float
    kills: int  # On the whole host, since the last reading.
    # Levels as they stand, and what counters have gained since the last reading.
    amounts: defaultdict[Key, float] = field(default_factory=lambda: defaultdict(float))
    # For each service with a limit: the share of its memory in use, and of the time that it is throttled.
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)
    sees_io: bool = False
