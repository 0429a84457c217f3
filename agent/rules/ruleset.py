"""All the rules together, run only once their results are asked for.

Waking them costs about the same for five rows as for fifty, and between scrapes nobody asks, unless the
verdict counts a rule in or raises an alarm. When they run never changes a result.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Rows, joined
from agent.learning.context import Context
from agent.rules.rule import RuleSettings
from agent.rules.runner import RuleResult, RuleRunner
from agent.saved import nested, parts
from agent.stats.moments import Moments

MOST_WAITING_ROWS = 64


class _Batch:
    """Rows that will be judged together."""

    def __init__(self) -> None:
        self.parts: list[Rows] = []  # Empty once they are judged.
        self.size = 0
        self.results: dict[str, RuleResult] = {}


@dataclass(frozen=True, slots=True)
class PendingRules:
    """The rules' results for some rows, which may not have been worked out yet."""

    _rule_set: RuleSet
    _batch: _Batch
    _rows: range

    def __getitem__(self, rows: slice) -> PendingRules:
        return PendingRules(self._rule_set, self._batch, self._rows[rows])

    def run(self) -> dict[str, RuleResult]:
        """Unless they have run already, the rules now judge and learn all the rows that wait."""
        if self._batch.parts:
            self._rule_set.catch_up()
        rows = slice(self._rows.start, self._rows.stop)
        return {name: result[rows] for name, result in self._batch.results.items()}


class RuleSet:
    """What it has learned is complete only after `catch_up`."""

    runners: dict[str, RuleRunner] = parts("each")
    moments: Moments = nested("moments")  # In the features' own units.

    def __init__(self, rules: Mapping[str, RuleSettings], context: Context, features: FeatureSet) -> None:
        self.runners = {name: RuleRunner(rule, context) for name, rule in rules.items()}
        self.moments = Moments(context.width, context.half_life_rows)
        self._features, self._frozen, self._batch = features, context.learning.frozen, _Batch()

    def submit(self, rows: Rows) -> PendingRules:
        batch, start = self._batch, self._batch.size
        batch.parts.append(rows)
        batch.size += len(rows)
        if batch.size >= MOST_WAITING_ROWS:
            self.catch_up()
        return PendingRules(self, batch, range(start, batch.size))

    def given(self, results: dict[str, RuleResult], rows: int) -> PendingRules:
        """Those that were worked out elsewhere."""
        batch = _Batch()
        batch.results = results
        return PendingRules(self, batch, range(rows))

    def catch_up(self) -> None:
        if not (batch := self._batch).parts:
            return
        with np.errstate(all="ignore"):
            samples = self._features.transformed(joined(batch.parts))
            batch.results = {name: runner.judge(samples) for name, runner in self.runners.items()}
            if not self._frozen:
                self.moments.learn(samples.raw)
        # Only now, so that a failure in whoever ran them first also reaches whoever feeds the pipeline.
        self._batch, batch.parts = _Batch(), []

    def settle(self) -> None:
        self.catch_up()
        for runner in self.runners.values():
            runner.settle()
