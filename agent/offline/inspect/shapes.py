"""Each feature's distribution under each transform, and the features that tell nothing new."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agent.features.featureset import FeatureSet
from agent.features.settings import FeatureSettings
from agent.features.transforms import Transforms
from agent.frame import Array, Counts
from agent.offline.inputs.history import History
from agent.offline.terminal import with_progress

SAMPLED_ROWS, SAMPLED_CELLS = 50_000, 5_000_000
BINS = 32
FEW_VALUES = 10  # No transform makes a bell of fewer.
SYMMETRIC = 0.5  # A skew below it needs no cure.
WORTHWHILE = 0.25  # A less plain transform must take this much more off the skew.
POWERS = (0.1, 0.2, 0.25, 0.33, 0.75, 1.5, 2)
UNEXPLAINED = 1e-3  # A feature is redundant if the earlier ones leave less of its variance than this.


@dataclass(frozen=True)
class Shape:
    formula: str
    settings: FeatureSettings
    skew: float
    counts: Counts  # A histogram from `low` to `high`.
    low: float
    high: float


@dataclass(frozen=True)
class Profile:
    name: str
    missing_share: float
    low: float
    high: float
    shapes: Sequence[Shape] = ()  # The plainest first; none for a constant or empty feature.
    recommended: Shape | None = None
    redundant_with: Sequence[str] = ()


def profiles(history: History, features: FeatureSet) -> tuple[list[Profile], int]:
    """And the number of rows behind the shapes. Ranges, and so constancy, are of all rows."""
    width, rng = len(features.names), np.random.default_rng(0)
    share = min(SAMPLED_ROWS, SAMPLED_CELLS / width) / len(history)
    (lows, highs), missing, sampled = np.full((2, width), np.nan), np.zeros(width), []
    for frame in with_progress(history.frames(), "looked at", len(history)):
        with np.errstate(all="ignore"):
            raw = features.rows(frame, frame.times).raw
        lows, highs = np.fmin(lows, np.fmin.reduce(raw)), np.fmax(highs, np.fmax.reduce(raw))
        missing += np.isnan(raw).sum(0)
        sampled.append(raw[rng.random(len(raw)) < share])
    sample = np.concatenate(sampled)
    twins, found = _redundant(sample), []
    for place, name in enumerate(features.names):
        values = sample[:, place][~np.isnan(sample[:, place])]
        profile = Profile(name, missing[place] / len(history), float(lows[place]), float(highs[place]))
        if len(values) and np.ptp(values):
            shapes = list(_shapes(values, profile.low))
            best = _plainest_good(shapes) if len(np.unique(values)) >= FEW_VALUES else shapes[0]
            others = [features.names[other] for other in twins.get(place, ())]
            profile = replace(profile, shapes=shapes, recommended=best, redundant_with=others)
        found.append(profile)
    return found, len(sample)


def _shapes(values: Array, lowest: float) -> Iterator[Shape]:
    def shape(formula: str, **keys: object) -> Shape:
        settings = replace(FeatureSettings(offset=0), **keys)  # type: ignore[arg-type]
        shaped = Transforms([settings]).apply(values[:, None])[:, 0]
        low, high = float(shaped.min()), float(shaped.max())
        scaled = (shaped - low) / (high - low or 1)
        centred = scaled - scaled.mean()
        skew = float((centred * centred) @ centred / len(centred) / (centred.var() ** 1.5 or 1))
        counts = np.bincount(np.minimum(scaled * BINS, BINS - 1).astype(int), minlength=BINS)
        return Shape(formula, settings, skew, counts, low, high)

    def least_skewed(shapes: Iterator[Shape]) -> Shape:
        return min(shapes, key=lambda one: abs(one.skew))

    yield shape("x", transform="none", offset=None)
    if lowest < 0:
        return
    yield shape("sqrt(x)", transform="sqrt")
    if lowest > 0:
        yield shape("log(x)", transform="log")
    typical = np.median(values[values > 0])
    offsets = (float(f"{typical * factor:.1g}") for factor in (0.01, 0.03, 0.1, 0.3, 1, 3))
    yield least_skewed(shape(f"log(x + {c:g})", transform="log", offset=c or 1) for c in offsets)
    yield least_skewed(shape(f"x^{power:g}", transform="power", power=power) for power in POWERS)


def _plainest_good(shapes: Sequence[Shape]) -> Shape:
    good = min(abs(shape.skew) for shape in shapes) + WORTHWHILE
    if abs(shapes[0].skew) < max(SYMMETRIC, good / 0.75):  # Not even a quarter of the skew would go.
        return shapes[0]
    return next(shape for shape in shapes if abs(shape.skew) <= good)


def _redundant(sample: Array) -> dict[int, list[int]]:
    """For each feature that is a linear mix of earlier ones, the main ones among those."""
    present = sample == sample
    usable = np.flatnonzero(
        (present.sum(0) > 0.9 * len(sample)) & (np.fmax.reduce(sample) > np.fmin.reduce(sample))
    )
    rows = sample[:, usable][present[:, usable].all(1)]
    if len(rows) < 2 * len(usable) + 10:  # With fewer, anything is a mix of the rest.
        return {}
    centred = rows - rows.mean(0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-300
    swept, found = centred.T @ centred, {}
    kept: list[int] = []
    # The sweep operator: afterwards a column holds its regression on the swept ones, and its own residual.
    for j in np.flatnonzero(swept.diagonal() > 0.5).tolist():
        if (residual := swept[j, j]) < UNEXPLAINED:
            weights = np.abs(swept[kept, j])
            found[int(usable[j])] = [
                int(usable[kept[k]]) for k in np.argsort(-weights)[:5] if weights[k] > 0.05
            ]
        else:
            row = swept[j, j:] / residual
            swept[:, j:] -= np.outer(swept[:, j], row)
            swept[j, j:] = row
            kept.append(j)
    return found
