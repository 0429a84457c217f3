"""The range of values that is usual for a feature, as users are shown it."""

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array
from agent.saved import per_feature

BAND_LOUDNESS = 0.5  # At the band's edge. Beyond it, a feature shares the blame for an incident.


class Band:
    floor: Array = per_feature("floor")  # 0, or −∞ once the feature has been negative.

    def __init__(self, features: FeatureSet) -> None:
        self.features, self.floor = features, np.zeros(len(features.names))

    def floors(self, expected: Array, is_frozen: bool) -> Array:
        """For each row, with which it is learned."""
        if not np.count_nonzero(is_new := expected < self.floor):
            return np.broadcast_to(self.floor, expected.shape)
        floors = np.where(is_new if is_frozen else np.logical_or.accumulate(is_new), -np.inf, self.floor)
        self.floor = self.floor if is_frozen else floors[-1].copy()
        return floors

    def half_width(self, reach: Array) -> Array:
        return np.maximum(BAND_LOUDNESS * reach, self.features.min_deviation)

    def edges(self, expected: Array, half_width: Array, floor: Array) -> tuple[Array, Array]:
        top = np.maximum(self.features.at_most, expected)
        return np.maximum(expected - half_width, floor), np.minimum(expected + half_width, top)
