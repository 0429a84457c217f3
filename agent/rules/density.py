"""p(x) < ε, which both Gaussian rules decide in the same way."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from agent.frame import Mask
from agent.rules.rule import Evidence, RuleSettings
from agent.schema import Positive, Probability, SettingError
from agent.stats.chi_square import upper_quantile
from agent.stats.gaussian import Distances


@dataclass(frozen=True)
class DensitySettings(RuleSettings):
    learns_averages: ClassVar[bool] = True
    epsilon: Positive | None = None  # A density.
    log_epsilon: float | None = None  # The same, for densities too small or too large to write.
    tail_probability: Probability = 1e-6  # Without either, ε is the density with this much mass below it.

    def __post_init__(self) -> None:
        if self.epsilon is not None and self.log_epsilon is not None:
            raise SettingError("give epsilon or log_epsilon, not both", "log_epsilon")


def density_evidence(settings: DensitySettings, distances: Distances, matters: Mask, ready: Mask) -> Evidence:
    """The score is the Mahalanobis distance, over the distance at which p(x) = ε.

    The parts of the distance that come from deviations that do not matter are left out.
    """
    counted = distances.parts * matters
    squared = np.where(ready, counted.sum(1), np.nan)
    log_peak = np.where(ready, distances.log_peak, np.nan)

    log_epsilon = math.log(settings.epsilon) if settings.epsilon else settings.log_epsilon
    if log_epsilon is None:
        tail = settings.tail_probability
        limit = np.empty(len(squared))
        for degrees in set(distances.degrees.tolist()):
            limit[distances.degrees == degrees] = upper_quantile(tail, degrees or 1)
        score = np.sqrt(squared / limit)
    else:
        limit = 2 * (log_peak - log_epsilon)
        # An ε above the peak of the density flags every sample.
        score = np.sqrt(np.where(limit > 0, squared / limit, 1 + squared - limit))
    shares = counted / (squared + 1e-300)[:, None] * score[:, None]
    return Evidence(score, shares, log_peak - squared / 2, log_peak - limit / 2)
