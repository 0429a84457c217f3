"""The summed distance to the k nearest samples."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from agent.frame import Array
from agent.rules.models.adapter import ModelSettings
from agent.rules.models.fitted import Measure
from agent.schema import Range


@dataclass(frozen=True)
class KnnSettings(ModelSettings):
    """Catches whatever is far from all that was seen. Misses what is near a tight mode, beside a wide one."""

    name = "knn"
    neighbors: Annotated[int, Range(1, 1000)] = 5

    def train(self, rows: Array) -> Measure:
        from sklearn.neighbors import NearestNeighbors

        estimator = NearestNeighbors(n_neighbors=min(self.neighbors, len(rows)))
        return partial(_measure, estimator.fit(rows))


def _measure(estimator: Any, rows: Array) -> Any:
    return estimator.kneighbors(rows)[0].sum(1)
