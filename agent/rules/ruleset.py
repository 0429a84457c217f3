"""All the rules together, run only once their results are looked at.

Waking them costs about the same for five rows as for fifty, and between scrapes nobody looks, unless the
verdict counts a rule in or raises an alarm. When they run never changes a result.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Rows, joined
from agent.learning.context import Context
from agent.memory import Learner
from agent.rules.rule import RuleSettings
from agent.rules.runner import RuleResult, RuleRunner
from agent.stats.moments import Moments

MOST_WAITING_ROWS = 64


class _Batch:
    """Rows that will be judged together."""

    def __init__(self) -> None:
        self.parts: list[Rows] = []  # Empty once they are judged.
        self.size = 0
        self.results: dict[str, RuleResult] = {}


class RuleResults(Mapping[str, RuleResult]):
    """Each rule's result for some rows. The first look may run the rules, so it needs the pipeline's lock."""

    def __init__(self, batch: _Batch, rows: range, catch_up: Callable[[], None]) -> None:
        self._batch, self._rows, self._catch_up = batch, rows, catch_up

    def part(self, rows: slice) -> "RuleResults":
        return RuleResults(self._batch, self._rows[rows], self._catch_up)

    @cached_property
    def _by_name(self) -> dict[str, RuleResult]:
        if self._batch.parts:
            self._catch_up()
        rows = slice(self._rows.start, self._rows.stop)
        return {name: result[rows] for name, result in self._batch.results.items()}

    def __getitem__(self, name: str) -> RuleResult:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)


class RuleSet(Learner):
    """What it has learned is complete only after `catch_up`."""

    def __init__(self, rules: Mapping[str, RuleSettings], context: Context, features: FeatureSet) -> None:
        self.watches = {name: RuleRunner(rule, context) for name, rule in rules.items()}
        self.moments = Moments(context.width, context.half_life_rows)  # In the features' own units.
        self._features, self._frozen, self._batch = features, context.learning.frozen, _Batch()

    def judge(self, rows: Rows) -> RuleResults:
        batch, start = self._batch, self._batch.size
        batch.parts.append(rows)
        batch.size += len(rows)
        if batch.size >= MOST_WAITING_ROWS:
            self.catch_up()
        return RuleResults(batch, range(start, batch.size), self.catch_up)

    def catch_up(self) -> None:
        if not (batch := self._batch).parts:
            return
        with np.errstate(all="ignore"):
            samples = self._features.transformed(joined(batch.parts))
            batch.results = {name: watch.judge(samples) for name, watch in self.watches.items()}
            if not self._frozen:
                self.moments.learn(samples.raw)
        # Only now, so that a failure in whoever looked first also reaches whoever feeds the pipeline.
        self._batch, batch.parts = _Batch(), []

    def settle(self) -> None:
        self.catch_up()
        for watch in self.watches.values():
            watch.refresh()
