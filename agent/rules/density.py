"""p(x) < ε, which both Gaussian rules decide in the same way."""

import math
from dataclasses import dataclass

import numpy as np

from agent.frame import Mask
from agent.rules.rule import Evidence, RuleSettings
from agent.schema import Positive, Probability, SettingError
from agent.stats.chi_square import upper_quantile
from agent.stats.gaussian import Distances


@dataclass(frozen=True)
class DensitySettings(RuleSettings):
    epsilon: Positive | None = None  # A density.
    log_epsilon: float | None = None  # The same, for densities too small or too large to write.
    tail_probability: Probability = 1e-6  # Without either, ε is the density with this much mass below it.

    def __post_init__(self) -> None:
        if self.epsilon is not None and self.log_epsilon is not None:
            raise SettingError("give epsilon or log_epsilon, not both", "log_epsilon")


def density_evidence(settings: DensitySettings, distances: Distances, matters: Mask, ready: Mask) -> Evidence:
    """The score is the Mahalanobis distance, over the distance at which p(x) = ε.

    The share of the distance that comes from deviations that do not matter is left out.
    """
    outward = np.maximum(distances.parts, 0)
    counted = outward * matters
    counted_total = counted.sum(1) + 1e-300
    squared = np.maximum(distances.parts.sum(1), 0) * (counted_total / (outward.sum(1) + 1e-300))
    log_peak = np.where(ready, distances.log_peak, np.nan)

    log_epsilon = math.log(settings.epsilon) if settings.epsilon else settings.log_epsilon
    if log_epsilon is None:
        tail = settings.tail_probability
        limit = np.array([upper_quantile(tail, max(degrees, 1)) for degrees in distances.degrees.tolist()])
    else:
        limit = 2 * (log_peak - log_epsilon)
    # An ε above the peak of the density flags every sample.
    score = np.sqrt(np.where(limit > 0, squared / limit, 1 + squared - limit))
    score[~ready] = np.nan
    shares = counted * (score / counted_total)[:, None]
    return Evidence(score, shares, log_peak - squared / 2, log_peak - limit / 2)
