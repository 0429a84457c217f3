"""Gaussian densities from a mean and a spread, in logs. They survive constant and redundant features."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from agent.frame import Array, Counts, Mask

LOG_TAU = math.log(math.tau)
SMALLEST_EIGENVALUE = 1e-8  # Of the correlation matrix; a direction with less is redundant.
CACHED_MARGINALS = 32


def nonzero(stddev: Array, mean: Array) -> Array:
    """σ, or for a constant feature a spread that any change beyond rounding exceeds."""
    return np.maximum(stddev, np.abs(mean) * 1e-13 + 1e-40)


@dataclass(frozen=True, slots=True)
class Distances:
    """log p(x) = `log_peak` − ½ Σⱼ `parts`ⱼ, over `degrees` directions that vary. One row per sample."""

    parts: Array
    log_peak: Array
    degrees: Counts


class Independent:
    """One Gaussian for each feature. Features that are missing, or whose mean is, are left out."""

    def __init__(self, mean: Array, stddev: Array) -> None:
        self.mean, self.spread = mean, nonzero(stddev, mean)
        self.varying = stddev == self.spread
        self.log_peaks = np.where(self.varying, -np.log(self.spread) - LOG_TAU / 2, 0)

    def standardize(self, values: Array) -> Array:
        return (values - self.mean) / self.spread

    def distances(self, values: Array) -> Distances:
        z = self.standardize(values)
        counted = (z == z) & self.varying
        return Distances(np.fmax(z * z, 0), counted @ self.log_peaks, counted.sum(1))


class Multivariate:
    """One Gaussian over all features that have a mean. A row with gaps has the others' marginal density."""

    def __init__(self, mean: Array, covariance: Array) -> None:
        self.alone = Independent(mean, np.sqrt(np.maximum(covariance.diagonal(), 0)))
        varying = np.flatnonzero(self.alone.varying)
        cells, spread = (varying[:, None], varying), self.alone.spread[varying]
        eigenvalues, vectors = np.linalg.eigh(covariance[cells] / spread / spread[:, None])
        real = eigenvalues[eigenvalues > SMALLEST_EIGENVALUE]
        roots = vectors / np.sqrt(np.maximum(eigenvalues, SMALLEST_EIGENVALUE))
        self.precision = np.eye(len(mean))
        self.precision[cells] = roots @ roots.T
        self.degrees, self.redundant = len(real), len(varying) - len(real)
        self.log_peak = float(
            self.alone.log_peaks.sum() + (self.redundant * LOG_TAU - np.log(real).sum()) / 2
        )
        self._marginals: dict[bytes, _Marginal] = {}

    def distances(self, values: Array) -> tuple[Distances, Array]:
        """A feature's part goes by its distance from its mean or, if more, from what the others predict.

        That mean or prediction is the second result.
        """
        z = self.alone.standardize(values)
        missing = z != z
        z[missing] = 0
        alone = z * z
        missing &= self.alone.varying
        stiffness = self.precision.diagonal()[None].repeat(len(z), 0)
        log_peak, degrees = np.full(len(z), self.log_peak), np.full(len(z), self.degrees)
        rows_by_gaps = defaultdict(list)
        for row in missing.any(1).nonzero()[0].tolist():
            rows_by_gaps[missing[row].tobytes()].append(row)
        for rows in rows_by_gaps.values():
            marginal = self._marginal(missing[rows[0]])
            z[rows], stiffness[rows] = marginal.complete(z[rows]), marginal.stiffness
            log_peak[rows], degrees[rows] = marginal.log_peak, marginal.degrees
        pull = z @ self.precision
        residuals = pull / stiffness
        given_others = pull * residuals
        blame = np.maximum(alone, given_others)
        parts = blame * (np.abs(np.vecdot(z, pull)) / (blame.sum(1) + 1e-300))[:, None]
        expected = np.where(given_others > alone, values - residuals * self.alone.spread, self.alone.mean)
        return Distances(parts, log_peak, degrees), expected

    def _marginal(self, missing: Mask) -> _Marginal:
        if (key := missing.tobytes()) not in self._marginals:
            if len(self._marginals) >= CACHED_MARGINALS:
                self._marginals.clear()
            self._marginals[key] = _Marginal(self, missing)
        return self._marginals[key]


class _Marginal:
    """The Gaussian without some features, by the Schur complement, which costs far less than a new fit."""

    def __init__(self, whole: Multivariate, missing: Mask) -> None:
        self.missing, coupling = missing, whole.precision[missing]
        eigenvalues, vectors = np.linalg.eigh(coupling[:, missing])
        self.roots = vectors / np.sqrt(eigenvalues)
        self.coupling = coupling.T @ self.roots
        self.stiffness = whole.precision.diagonal() - np.vecdot(self.coupling, self.coupling)
        self.stiffness[missing] = np.inf
        # To lose a feature that the others determine is to lose no direction.
        determined = min(whole.redundant, int(np.count_nonzero(eigenvalues > 1e-4 / SMALLEST_EIGENVALUE)))
        self.degrees = whole.degrees - len(eigenvalues) + determined
        log_volume = np.log(eigenvalues).sum() + determined * (math.log(SMALLEST_EIGENVALUE) + LOG_TAU)
        self.log_peak = whole.log_peak - whole.alone.log_peaks[missing].sum() - log_volume / 2

    def complete(self, z: Array) -> Array:
        """Replace the zeros in the gaps by the likeliest values, which add nothing to the distance."""
        z[:, self.missing] = -(z @ self.coupling) @ self.roots.T
        return z
