"""A bounded random sample of the rows seen, in which a row's chance halves with each half-life."""

import math

import numpy as np

from agent.frame import Array
from agent.saved import per_feature, shared


class TrainingSample:
    """Keeps the rows of highest random priority (Efraimidis and Spirakis), oldest first.

    The sample changes only at `renew`, so that a model can be fitted again, the same, after a restart.
    """

    sample: Array = per_feature("sample")
    priorities: Array = shared("priorities")
    candidates: Array = per_feature("candidates")
    candidate_priorities: Array = shared("candidate_priorities")
    seen: int = shared("seen")
    seen_at_renewal: int = shared("seen_at_renewal")

    def __init__(self, width: int, size: int, half_life_rows: float | None, seed: int) -> None:
        self.size, self.seed = size, seed
        self.growth = math.log(2) / half_life_rows if half_life_rows else 0
        self.sample = self.candidates = np.empty((0, width))
        self.priorities = self.candidate_priorities = np.empty(0)
        self.seen = self.seen_at_renewal = 0

    def add(self, values: Array) -> None:
        luck = np.random.default_rng([self.seed, self.seen]).gumbel(size=len(values))
        # Priorities count from the last renewal, so that they stay comparable if the half-life is changed.
        priorities = luck + self.growth * (self.seen - self.seen_at_renewal + np.arange(len(values)))
        bar = self.priorities.min() if len(self.priorities) >= self.size else -np.inf
        wanted = (priorities > bar) & (values == values).any(1)
        self.candidates, self.candidate_priorities = self._best(
            [self.candidates, values[wanted]], [self.candidate_priorities, priorities[wanted]]
        )
        self.seen += len(values)

    def renew(self) -> None:
        self.sample, priorities = self._best(
            [self.sample, self.candidates], [self.priorities, self.candidate_priorities]
        )
        self.priorities = priorities - self.growth * (self.seen - self.seen_at_renewal)
        self.candidates, self.candidate_priorities = self.sample[:0], self.priorities[:0]
        self.seen_at_renewal = self.seen

    def _best(self, rows: list[Array], priorities: list[Array]) -> tuple[Array, Array]:
        joined = np.concatenate(priorities)
        kept = np.sort(joined.argsort()[-self.size :])
        return np.concatenate(rows)[kept], joined[kept]
