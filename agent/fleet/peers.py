"""One group at one moment: how unlike the others is each host?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from agent.features.built_in import BUILT_IN_DERIVED
from agent.features.featureset import FeatureSet
from agent.features.settings import FeatureSettings
from agent.fleet import robust
from agent.fleet.settings import FleetConfig, FleetSettings
from agent.frame import Array, Frame, Mask, Samples
from agent.rules.density import DensitySettings, density_evidence
from agent.rules.multivariate_gaussian import SAMPLES_PER_FEATURE
from agent.stats.chi_square import upper_quantile
from agent.stats.gaussian import Distances, Independent, Multivariate, nonzero

# Healthy peers differ more than one host does from minute to minute. And CPU for traffic has no usual size
# across fleets, so only its proportions count. The first pattern is one that a user's "*" does not replace.
AMONG_PEERS: Mapping[str, FeatureSettings] = {
    "*?*": FeatureSettings(min_relative_deviation=0.2),
    "cpu_*per_network_ratio": FeatureSettings(
        transform="log", offset=1e-9, min_deviation=0, min_relative_deviation=0.3
    ),
}
MAX_SCORE = 1000  # Against peers that all read 0, any value can be infinitely far out.
LESS_BUSY, IDLE = (
    0.25,
    0.05,
)  # A host is idle with the second share of the work at that quantile of its group.

Form = Literal["multivariate", "independent", "too small"]


@dataclass(frozen=True, slots=True)
class Table:
    """A row of values for each host."""

    hosts: list[str]
    values: Array


@dataclass(frozen=True, slots=True)
class Comparison:
    form: Form
    hosts: list[str]
    features: tuple[str, ...]
    score: Array  # m; 1 is the threshold, and NaN means not judged.
    shares: Array  # m × d; each feature's share of the score, and NaN where it is unknown.
    seen: Array  # m × d, in each feature's own unit.
    usual: Array  # d; the group's median.

    def judged(self, row: int, feature: str) -> bool:
        return not np.isnan(self.shares[row, self.features.index(feature)])


def peer_features(columns: tuple[str, ...], config: FleetConfig) -> FeatureSet:
    return FeatureSet(columns, {**AMONG_PEERS, **config.features}, config.derived)


@np.errstate(all="ignore")  # NaN is how missing values travel.
def compare(features: FeatureSet, table: Table, settings: FleetSettings) -> Comparison:
    no_times, tail = np.zeros(len(table.hosts)), settings.tail_probability
    samples = features.prepare(Frame(no_times, table.values, features.columns), no_times)
    present = ~np.isnan(samples.values)
    used = features.judged_by_rules & (present.sum(0) >= settings.min_hosts)
    centre, spread = np.full((2, len(used)), np.nan)
    if not used.any():
        unknown = np.full_like(samples.raw, np.nan)
        return Comparison(
            "too small", table.hosts, features.names, unknown[:, 0], unknown, samples.raw, centre
        )

    centre[used], spread[used] = robust.centre_and_spread(samples.values[:, used])
    usual, known = features.transforms.invert(centre), present & used
    # Peers often agree exactly, as on 0 errors. Then the smallest deviation that matters scores 1.
    margin = features.transforms.apply(usual + features.margin(usual)) - centre
    floor = nonzero(margin / upper_quantile(tail, int(used.sum())) ** 0.5, centre)
    form, distances, matters = _distances(features, samples, centre, spread, floor)

    varying, ready = spread > floor, known.any(1)
    widening = np.where(varying, robust.tail_factor(distances.parts[np.ix_(ready, varying)], tail), 1)
    if form == "independent":
        # Here long tails come from counting a busy host's load once for each feature. The first time is fair.
        is_worst = np.arange(len(used)) == (distances.parts * matters).argmax(1, keepdims=True)
        widening = np.where(is_worst, 1, widening)
    widening = widening * np.where(varying, robust.doubt_factor(present.sum(0)), 1)
    distances = replace(distances, parts=distances.parts / widening)

    evidence = density_evidence(DensitySettings(tail_probability=tail), distances, matters, ready)
    shrink = np.minimum(1, MAX_SCORE / evidence.score)
    idleness = _idleness(features, samples.raw, used)
    shares = np.where(known, np.maximum(evidence.feature_scores * shrink[:, None], idleness), np.nan)
    score = np.maximum(evidence.score * shrink, idleness.max(1))
    return Comparison(form, table.hosts, features.names, score, shares, samples.raw, usual)


def _idleness(features: FeatureSet, raw: Array, used: Mask) -> Array:
    """A score for hosts that have lost their work, and 0 for the others.

    The Gaussian cannot see those: where peers' loads differ, no load at all is only a few σ below them.
    """
    scores, can_fall = np.zeros_like(raw), used & features.falls_matter
    for place, feature in enumerate(features.settings.values()):
        if feature.harm_kind != "silence" or not can_fall[place]:
            continue
        if np.nanquantile(raw[:, place], LESS_BUSY) > (feature.idle_below or 0):
            work = np.isin(features.names, [features.names[place], *(feature.work or ())]) & can_fall
            light = np.nanquantile(raw[:, work], LESS_BUSY, axis=0)
            scores[:, work] = np.log(np.maximum(raw[:, work] / light, IDLE**3)) / np.log(IDLE)
    return np.where(scores > 1, scores, 0)


def _distances(
    features: FeatureSet, samples: Samples, centre: Array, spread: Array, floor: Array
) -> tuple[Form, Distances, Mask]:
    """Also where a deviation matters. Only features that vary have correlations, so only they count as n."""
    ratios = np.isin(features.names, list(BUILT_IN_DERIVED))
    joint, matters = (spread > floor) & ~ratios, samples.matters(centre)
    stddev = np.maximum(spread, floor)
    complete = ~np.isnan(samples.values[:, joint]).any(1)
    if not joint.any() or complete.sum() < SAMPLES_PER_FEATURE * joint.sum():
        # The ratios stand in for correlations. They count where the CPU does: 3% against 1% is no fault.
        matters[:, ratios] &= matters[:, np.equal(features.names, "cpu_busy_ratio")].any(1, keepdims=True)
        return "independent", Independent(centre, stddev).distances(samples.values), matters

    mean, covariance = np.where(ratios, np.nan, centre), np.diag(stddev**2)
    bulk = robust.mean_and_covariance(samples.values[np.ix_(complete, joint)], floor[joint])
    mean[joint], covariance[np.ix_(joint, joint)] = bulk
    covariance[ratios, ratios] = np.nan
    distances, expected = Multivariate(mean, covariance).distances(samples.values)
    return "multivariate", distances, matters | samples.matters(expected)
