"""p(x; μ, Σ) < ε."""

from collections import defaultdict
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from agent.frame import Array, Mask, Samples
from agent.memory import Learner
from agent.rules.density import DensitySettings, density_evidence
from agent.rules.rule import Context, Evidence, Rule
from agent.stats.gaussian import Distances, Multivariate
from agent.stats.moments import Comoments

SAMPLES_PER_FEATURE = 10
CACHED_FITS = 8


@dataclass(frozen=True)
class MultivariateGaussianSettings(DensitySettings):
    def build(self, context: Context) -> Rule:
        return MultivariateGaussian(self, context)


class MultivariateGaussian(Learner):
    """Catches a broken linear relation. Misses what lies between two normal modes.

    O(d²) a row and O(d³) a refresh. A row with missing values is judged by the others' marginal density.
    """

    judges_each_feature: ClassVar[bool] = False

    def __init__(self, settings: MultivariateGaussianSettings, context: Context) -> None:
        self.settings, self.context = settings, context
        self.moments = Comoments(context.width, context.half_life_rows)
        self._fits: dict[bytes, Multivariate] = {}

    def score(self, samples: Samples) -> Evidence:
        count, judged = self.moments.count, self.context.judged
        needed = max(self.context.warmup_rows, SAMPLES_PER_FEATURE * np.count_nonzero(count * judged))
        usable = ~np.isnan(samples.values) & (judged & (count >= needed))
        rows_by_pattern = defaultdict(list)
        for row, pattern in enumerate(usable):
            rows_by_pattern[pattern.tobytes()].append(row)

        parts, given_others = np.zeros((2, *usable.shape))
        distances = Distances(parts, np.zeros(len(samples)), np.zeros(len(samples), np.int64))
        for rows in rows_by_pattern.values():
            fit, cells = self._fit(usable[rows[0]]), np.ix_(rows, usable[rows[0]])
            parts[cells], given_others[cells] = fit.explain(samples.values[cells])
            distances.log_peak[rows], distances.degrees[rows] = fit.log_peak, fit.degrees
        matters = samples.matters(self.moments.mean) | samples.matters(given_others)
        return density_evidence(self.settings, distances, matters, usable.any(1))

    def learn(self, local_times: Array, values: Array) -> None:
        self.moments.learn(values)
        self._fits.clear()

    def _fit(self, columns: Mask) -> Multivariate:
        if (key := columns.tobytes()) not in self._fits:
            if len(self._fits) >= CACHED_FITS:
                self._fits.clear()
            covariance = self.moments.covariance[np.ix_(columns, columns)]
            self._fits[key] = Multivariate(self.moments.mean[columns], covariance)
        return self._fits[key]
