"""2^(−E[h(x)] / c(n)), where h is the number of random cuts that isolate a row."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from agent.frame import Array
from agent.rules.models.adapter import ModelSettings
from agent.rules.models.fitted import Measure
from agent.schema import Range


@dataclass(frozen=True)
class IsolationForestSettings(ModelSettings):
    """Catches rows that are extreme in many features. Misses one feature alone, however far it goes."""

    name = "isolation_forest"
    trees: Annotated[int, Range(1, 1000)] = 50

    def train(self, rows: Array) -> Measure:
        from sklearn.ensemble import IsolationForest

        estimator = IsolationForest(n_estimators=self.trees, random_state=self.seed)
        return partial(_measure, estimator.fit(rows))


def _measure(estimator: Any, rows: Array) -> Any:
    return -estimator.score_samples(rows)
