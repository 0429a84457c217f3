"""The distance beyond the boundary of a one-class support vector machine."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from agent.frame import Array
from agent.rules.models.adapter import ModelSettings
from agent.rules.models.fitted import Measure
from agent.schema import Positive, Probability


@dataclass(frozen=True)
class OneClassSvmSettings(ModelSettings):
    """Catches what lies outside a region of any shape. Its score levels off with distance."""

    name = "one_class_svm"
    nu: Probability = 0.05
    gamma: Positive | None = None  # Of the Gaussian kernel; None is about 1 / features.

    def train(self, rows: Array) -> Measure:
        from sklearn.svm import OneClassSVM

        estimator = OneClassSVM(nu=self.nu, gamma=self.gamma or "scale")
        return partial(_measure, estimator.fit(rows))


def _measure(estimator: Any, rows: Array) -> Any:
    return -estimator.decision_function(rows)
