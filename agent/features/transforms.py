"""Transforms that make skewed features more Gaussian. All of them rise with x, so directions carry over."""

from collections.abc import Sequence

import numpy as np

from agent.features.settings import FeatureSettings
from agent.frame import Array


class Transforms:
    """Each column's log(x + c) or (x + c)^p, where a negative base keeps its sign. log(0) is −∞."""

    def __init__(self, features: Sequence[FeatureSettings]) -> None:
        powers = [{"none": 1, "log": 0, "sqrt": 0.5}.get(str(f.transform), f.power) for f in features]
        self.power = np.array(powers, float)
        self.offset = np.array([0 if f.transform == "none" else f.offset for f in features], float)
        self._logged = np.flatnonzero(self.power == 0)
        self._powered = {
            power: np.flatnonzero(self.power == power) for power in {*self.power.tolist()} - {0, 1}
        }

    def apply(self, raw: Array) -> Array:
        values: Array = raw + self.offset
        if len(columns := self._logged):
            values[..., columns] = np.log(np.maximum(values[..., columns], 0))
        for power, columns in self._powered.items():
            values[..., columns] = _signed_power(values[..., columns], power)
        return values

    def invert(self, values: Array) -> Array:
        raw = values.copy()
        if len(columns := self._logged):
            raw[..., columns] = np.exp(raw[..., columns])
        for power, columns in self._powered.items():
            raw[..., columns] = _signed_power(raw[..., columns], 1 / power)
        raw -= self.offset
        return raw


def _signed_power(base: Array, power: float) -> Array:
    return np.copysign(np.abs(base) ** power, base)
