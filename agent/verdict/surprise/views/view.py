"""What a view is. Most derive from `BeatView`, and give a name, a reach and `measure_beats`."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from agent.frame import Array, Mask
from agent.saved import nested, per_feature
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.levels import BEAT, Beats, Block
from agent.verdict.surprise.spread import Spread

# What was seen, what was expected, and the deviation: signed, in the feature's own unit, NaN if unknown.
Measures = tuple[Array, Array, Array]


class Ahead(NamedTuple):
    """What a view has measured of a block beyond the run that now ends."""

    hours: int
    deviation: Array


class View(ABC):
    name: ClassVar[str]  # In incidents and the state file. To rename it takes a migration.
    reach_sigmas: ClassVar[float]  # Real tails are far heavier than a Gaussian's.
    # A fault in one feature makes others loud here too. So only the loudest counts, and it is blamed last.
    echoes: ClassVar[bool] = False
    # An incident holds on to what this view expected. Otherwise it holds on to the expected level.
    sets_anchor: ClassVar[bool] = False

    spread: Spread = nested("spread")  # It also knows the view's warm-up.

    def __init__(self, context: VerdictContext) -> None:
        self.context = context

    @abstractmethod
    def measure(self, block: Block) -> Measures | Array:
        """Each of the three is n × d. Every block is measured once, in order, before its runs are learned."""

    def reach(self, sigma: Array) -> Array:
        """For each feature, the deviation that is far out; NaN while the view cannot judge it."""
        return sigma * self.reach_sigmas

    def learn(self, sizes: Array, in_incident: Mask) -> None:  # noqa: B027
        """A run has ended, and its spread learns next. The sizes are clipped, or 0 if not to be learned."""

    def accept(self, features: Mask, ahead: Ahead) -> None:  # noqa: B027
        """These features' change is the new normal. A view that follows within hours need do nothing."""

    def forget_recent(self) -> None:  # noqa: B027
        """After a gap, what came before it is no guide to the next sample."""


class BeatView(View):
    """A view that moves once a beat, and holds its measures in between."""

    held: Array = per_feature("held")  # 3 × 1 × d.

    def __init__(self, context: VerdictContext) -> None:
        super().__init__(context)
        self.warmup_rows = max(context.warmup_rows, context.learning.min_samples * context.rows(BEAT))
        self.spread = Spread(context.width, self.warmup_rows)
        self.forget_recent()

    @abstractmethod
    def measure_beats(self, beats: Beats) -> Measures:
        """Each of the three has a row for each beat."""

    def measure(self, block: Block) -> Measures | Array:
        by_beat = self.held
        if block.beats:
            measures = self.measure_beats(block.beats)
            self.held = np.array([table[-1:] for table in measures])
            if len(measures[0]) == len(block.level):  # Each row ends a beat.
                return measures
            by_beat = np.concatenate([by_beat, measures], axis=1)
        return by_beat.take(block.beats_done, axis=1)

    def forget_recent(self) -> None:
        self.held = np.full((3, 1, self.context.width), np.nan)
