"""The distance to the nearest centre of a k-means clustering."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from agent.frame import Array
from agent.rules.models.adapter import ModelSettings
from agent.rules.models.fitted import Measure
from agent.schema import Range


@dataclass(frozen=True)
class KMeansSettings(ModelSettings):
    """Catches what lies between round modes, cheaply. Misses a break in a long, thin relation."""

    name = "kmeans"
    clusters: Annotated[int, Range(1, 1000)] = 8

    def train(self, rows: Array) -> Measure:
        from sklearn.cluster import KMeans

        estimator = KMeans(min(self.clusters, len(rows)), random_state=self.seed)
        return partial(_measure, estimator.fit(rows))


def _measure(estimator: Any, rows: Array) -> Any:
    return estimator.transform(rows).min(1)
