"""The local outlier factor: how much sparser a row's surroundings are than its neighbours'."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from agent.frame import Array
from agent.rules.models.adapter import ModelSettings
from agent.rules.models.fitted import Measure
from agent.schema import Range


@dataclass(frozen=True)
class LofSettings(ModelSettings):
    """Catches what lies beside modes of unlike spread. Cries wolf beside many equal rows."""

    name = "lof"
    neighbors: Annotated[int, Range(1, 1000)] = 20

    def train(self, rows: Array) -> Measure:
        from sklearn.neighbors import LocalOutlierFactor

        estimator = LocalOutlierFactor(min(self.neighbors, len(rows) - 1), novelty=True)
        return partial(_measure, estimator.fit(rows))


def _measure(estimator: Any, rows: Array) -> Any:
    return -estimator.score_samples(rows)
