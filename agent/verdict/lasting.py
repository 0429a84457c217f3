"""When a surprise is worth a ticket: it is large, it lasts, and the like of it has not passed harmlessly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from agent.frame import Array
from agent.saved import per_feature, shared, step_free
from agent.schema import DAY, MINUTE
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.evidence import evidence_of
from agent.verdict.surprise.scorer import ROUTINE_TOLERANCE

LARGE = 3  # The evidence of three loud features, or of one far past its smallest deviation. Half of it lasts.
LASTING = 10 * MINUTE  # Longer than a deploy, a reboot or a package upgrade.
LASTING_UNWATCHED = 2 * MINUTE  # Where no feature has a meaning, no harm would tell of a real fault sooner.
NEW_EVIDENCE = 0.5  # One feature that has gone farther than before.
REMEMBERED_FOR = 8 * DAY  # So a weekly job is remembered.


class Extent(NamedTuple):
    """Of a surprise, at one row."""

    sizes: Array
    evidence: float
    new_evidence: float  # Of the features that have gone farther than in earlier surprises.


class LastingSurprise:
    # Of the open incident, since its last harm.
    is_by_rule: bool = shared("is_by_rule")
    has_passed: bool = shared("has_passed")
    was_large: bool = shared("was_large")
    rows: int = shared("rows")
    new_rows: int = shared("new_rows")
    sizes: Array = per_feature("sizes")
    # How far each feature went in earlier surprises that lasted, and when the last such one ended.
    known_sizes: Array = step_free(per_feature("known_sizes"))
    known_at: Array = step_free(per_feature("known_at"))

    def __init__(self, context: VerdictContext, is_harm_watched: bool) -> None:
        self.context = context
        self.rows_needed = context.rows(LASTING if is_harm_watched else LASTING_UNWATCHED)
        self.known_sizes, self.known_at = np.zeros((2, context.width))
        self.begin(0)

    def begin(self, time: float) -> None:
        self.is_by_rule = self.has_passed = self.was_large = False
        self.rows = self.new_rows = 0
        self.sizes = np.zeros(self.context.width)
        self.known_sizes[self.known_at < time - REMEMBERED_FOR] = 0

    def extents(self, sizes: Array, reach: Array, weight: float) -> Iterator[Extent]:
        """`sizes` is how far each feature still is from where it stood, n × d."""
        evidence = np.fmax(weight * evidence_of(sizes / reach, self.context.features), 0)
        whole = np.maximum((evidence * self.context.features.is_direct).sum(1), evidence.max(1))
        new = (evidence * (sizes > ROUTINE_TOLERANCE * self.known_sizes)).sum(1)
        return map(Extent, sizes, whole.tolist(), new.tolist(), strict=True)

    def tick(self, extent: Extent) -> None:
        if extent.evidence <= LARGE / 2:
            return
        self.rows, self.sizes = self.rows + 1, np.fmax(self.sizes, extent.sizes)
        if extent.new_evidence > NEW_EVIDENCE:
            self.was_large, self.new_rows = self.was_large or extent.evidence >= LARGE, self.new_rows + 1

    def is_ticket(self, gone_for: float) -> bool:
        """A rule's incident is one throughout. A surprise is one once, until it has been gone for a while."""
        has_lasted = self.was_large and self.new_rows >= self.rows_needed
        self.has_passed |= has_lasted and gone_for > LASTING
        return self.is_by_rule or (has_lasted and not self.has_passed)

    def remember(self, time: float) -> None:
        """The incident has ended without harm."""
        if self.rows >= self.context.rows(LASTING) and not self.context.learning.frozen:
            self.known_at[self.sizes * ROUTINE_TOLERANCE > self.known_sizes] = time
            self.known_sizes = np.maximum(self.known_sizes, self.sizes)
