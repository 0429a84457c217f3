"""The error with which a small neural network reconstructs a row through a bottleneck."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np

from agent.frame import Array
from agent.rules.models.adapter import ModelSettings
from agent.rules.models.fitted import Measure
from agent.schema import Probability, Range


@dataclass(frozen=True)
class AutoencoderSettings(ModelSettings):
    """Catches a broken relation, even a curved one. The slowest to fit."""

    name = "autoencoder"
    bottleneck: Probability = 0.25  # The middle layer's width, as a share of the features.
    epochs: Annotated[int, Range(1, 10_000)] = 30

    def train(self, rows: Array) -> Measure:
        from sklearn.neural_network import MLPRegressor

        layers = (32, max(1, round(self.bottleneck * rows.shape[1])), 32)
        estimator = MLPRegressor(
            hidden_layer_sizes=layers,
            activation="tanh",
            learning_rate_init=0.01,
            max_iter=self.epochs,
            random_state=self.seed,
        )
        return partial(_measure, estimator.fit(rows, rows))


def _measure(estimator: Any, rows: Array) -> Any:
    return np.linalg.norm(rows - estimator.predict(rows).reshape(rows.shape), axis=1)
