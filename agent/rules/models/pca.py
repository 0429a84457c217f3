"""The Mahalanobis distance in the main components, and the distance from their plane."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from agent.frame import Array
from agent.rules.models.adapter import ModelSettings
from agent.rules.models.fitted import Measure
from agent.schema import Probability


@dataclass(frozen=True)
class PcaSettings(ModelSettings):
    """Catches a broken linear relation. Misses what lies between two normal modes."""

    name = "pca"
    variance: Probability = 0.95  # The share that the kept components explain.

    def train(self, rows: Array) -> Measure:
        from sklearn.decomposition import PCA

        estimator = PCA(self.variance, svd_solver="full")
        return partial(_measure, estimator.fit(rows))


def _measure(estimator: Any, rows: Array) -> Any:
    components = estimator.transform(rows)
    within = np.sqrt((components**2 / np.maximum(estimator.explained_variance_, 1e-12)).sum(1))
    return np.column_stack([within, np.linalg.norm(rows - estimator.inverse_transform(components), axis=1)])
