"""Gaussian densities from a mean and a spread, in logs. They survive constant and redundant features."""

import math
from dataclasses import dataclass

import numpy as np

from agent.frame import Array, Counts

LOG_TAU = math.log(math.tau)
SMALLEST_EIGENVALUE = 1e-10  # Of the correlation matrix; a direction with less is redundant.


def nonzero(stddev: Array, mean: Array) -> Array:
    """σ, or for a constant feature a spread that any change beyond rounding exceeds."""
    return np.maximum(stddev, np.abs(mean) * 1e-13 + 1e-40)


@dataclass(frozen=True, slots=True)
class Distances:
    """log p(x) = `log_peak` − ½ Σⱼ `parts`ⱼ, over `degrees` directions that vary. One row per sample."""

    parts: Array
    log_peak: Array
    degrees: Counts


def independent(values: Array, mean: Array, stddev: Array) -> Distances:
    """Features that are missing, or whose mean is, are left out of the product."""
    spread = nonzero(stddev, mean)
    z = (values - mean) / spread
    varying = (z == z) & (stddev == spread)
    log_peak = varying @ np.fmax(-np.log(spread) - LOG_TAU / 2, -1e3)
    return Distances(np.fmax(z * z, 0), log_peak, varying.sum(1))


class Multivariate:
    """One fitted Gaussian over features that are all present."""

    def __init__(self, mean: Array, covariance: Array) -> None:
        stddev = np.sqrt(np.maximum(covariance.diagonal(), 0))
        self.mean, self.spread = mean, nonzero(stddev, mean)
        varying = stddev == self.spread
        correlation = np.clip(covariance / np.outer(self.spread, self.spread), -1, 1)
        correlation *= np.outer(varying, varying)
        np.fill_diagonal(correlation, 1)
        eigenvalues, vectors = np.linalg.eigh(correlation)
        # Pairs measured on different rows can disagree; widening by that much restores a true covariance.
        eigenvalues -= 2 * eigenvalues.min(initial=0)
        real = eigenvalues > SMALLEST_EIGENVALUE
        self.precision = vectors / np.maximum(eigenvalues, SMALLEST_EIGENVALUE) @ vectors.T
        self.degrees = int(real.sum() - (~varying).sum())
        log_volume = np.log(eigenvalues[real]).sum() / 2 + np.log(stddev[varying]).sum()
        self.log_peak = float(-log_volume - self.degrees * LOG_TAU / 2)

    def explain(self, values: Array) -> tuple[Array, Array]:
        """Each feature's part of the squared Mahalanobis distance, and its expectation given the others."""
        z = (values - self.mean) / self.spread
        pull = z @ self.precision
        return z * pull, values - pull * (self.spread / self.precision.diagonal())
