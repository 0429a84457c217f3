"""From deviations to loudness, and from loudness to evidence."""

from functools import reduce

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array

AUDIBLE = 0.3  # A lower loudness gives no evidence to speak of.
MAX_LOUDNESS = 1000  # Any change in a constant feature is infinitely far.
STEEPNESS = 5  # How sharply a feature's evidence rises as it passes its reach.
SIZE_WEIGHT, LARGEST_SIZE = 0.4, 16  # What loudness beyond the reach adds, and up to where.


def counted_size(deviation: Array, expected: Array, features: FeatureSet) -> Array:
    """0 where the deviation is too small to matter, or the way that the feature ignores."""
    size = np.abs(deviation)
    size *= (size > features.margin(expected)) & (deviation * features.ignored_way <= 0) & features.judged
    return size


def loudness_of(size: Array, reach: Array) -> Array:
    """0 where either is unknown."""
    loudness = size / reach
    return np.minimum(np.fmax(loudness, 0, out=loudness), MAX_LOUDNESS, out=loudness)


def evidence_of(loudness: Array, features: FeatureSet) -> Array:
    """Nearly 0 below a loudness of 1 and about 1 above it. Size adds slowly, so breadth outweighs it.

    Where a smallest deviation says what matters, size can be trusted, and one feature can alarm on any host.
    """
    # Several times quicker than `**`.
    power = reduce(np.multiply, [np.minimum(loudness, LARGEST_SIZE)] * STEEPNESS)
    for_size = np.log1p(power) * np.where(features.min_deviation, 1 / STEEPNESS, SIZE_WEIGHT / STEEPNESS)
    return power / (1 + power) + for_size
