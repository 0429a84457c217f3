"""Which thresholds there are to try, and how each is written in the config.

A row's level is the highest threshold that would flag it: the log of its score, or −log p(x) for a density.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agent.errors import UserError
from agent.frame import Array, rows_in
from agent.offline.evaluate.evaluation import VERDICT
from agent.offline.training import with_rule
from agent.pipeline import Judgement, PipelineSettings
from agent.rules.record import RecordSettings
from agent.rules.runner import BEYOND_DOUBT, CONFIRMING_ROWS, RuleResult

MARGIN = 0.2  # The width given to the gaps beyond the highest and the lowest level.
LARGEST_LOG = 690  # Beyond it a float cannot hold the density.
LEAST_SENSITIVITY, MOST_SENSITIVITY = 0.001, 1000
SCALING_KEYS = ("epsilon", "k", "margin")


@dataclass(frozen=True)
class Knob:
    """The one key that `tune` turns for a detector."""

    detector: str
    key: str

    @classmethod
    def of(cls, detector: str, settings: PipelineSettings) -> Knob:
        keys = {
            name: key
            for name, rule in vars(settings.rules).items()
            for key in SCALING_KEYS[::-1]
            if hasattr(rule, key)
        }
        if not (key := (keys | {VERDICT: "sensitivity"}).get(detector)):
            raise UserError(
                f"{detector!r} has no threshold to tune; choose from {', '.join([VERDICT, *keys])}"
            )
        return cls(detector, key)

    def probing[Settings: PipelineSettings](self, settings: Settings) -> Settings:
        """Settings under which the scores show the levels.

        An open incident props the verdict's score up, so none should open. A density's ε must lie below its
        peak, as the default does.
        """
        unset: dict[str, Any] = {"epsilon": None, "log_epsilon": None} if self.key == "epsilon" else {}
        return self.turned(settings, {self.key: LEAST_SENSITIVITY} if self.detector == VERDICT else unset)

    def levels(self, judgements: Iterable[Judgement], settings: PipelineSettings, step: float) -> Array:
        """−∞ for a row that nothing would flag."""
        if self.detector == VERDICT:
            return _log(np.concatenate([judgement.verdict.score for judgement in judgements]))
        sustain = getattr(settings.rules, self.detector).sustain
        short = rows_in(sustain, step)
        long = max(short, CONFIRMING_ROWS) if sustain else 1
        found, before = [], None
        for judgement in judgements:
            levels, beyond_doubt = self._breach_levels(judgement.rules[self.detector])
            before = np.full((long - 1, levels.shape[1]), -np.inf) if before is None else before
            # As in `RuleRunner`, a flag needs a breach that lasts, so the weakest of the last rows decides.
            joined = np.concatenate([before, levels])
            windows, before = sliding_window_view(joined, long, axis=0), joined[len(levels) :]
            quick = np.minimum(windows[..., -short:].min(2), beyond_doubt)
            found.append(np.maximum(windows.min(2), quick).max(1))
        levels = np.concatenate(found)
        if self.key == "margin":  # No margin is below 0.
            now, base = self._divisor(settings)
            levels[np.exp(levels) * now <= base] = -np.inf
        return levels

    def _divisor(self, settings: PipelineSettings) -> tuple[float, float]:
        """What a score is divided by, and the part of that beside the key: for a record, half the range."""
        rule = getattr(settings.rules, self.detector)
        base = 0.5 if isinstance(rule, RecordSettings) else 0
        return base + getattr(rule, self.key), base

    def _breach_levels(self, result: RuleResult) -> tuple[Array, Array]:
        """The thresholds at which each score would be 1, and at which it would be beyond doubt."""
        evidence = result.evidence
        if evidence.log_density is None or evidence.log_epsilon is None:
            levels = _log(
                evidence.score[:, None] if result.feature_flags is None else evidence.feature_scores
            )
            return levels, levels - math.log(BEYOND_DOUBT)
        # The score's square is the fall from the density's peak to p(x), over the fall to ε.
        with np.errstate(all="ignore"):
            fall = (evidence.log_epsilon - evidence.log_density) / (1 - evidence.score**-2)
        both = -evidence.log_density - np.array([np.zeros(len(fall)), fall * (1 - BEYOND_DOUBT**-2)])
        levels, beyond_doubt = np.where(both == both, both, -np.inf)[..., None]
        return levels, beyond_doubt

    def keys(self, settings: PipelineSettings, low: float, high: float) -> dict[str, Any]:
        """Short figures that put the threshold well between two levels, which were found under `settings`."""
        high = min(high, low + (max(2, abs(low)) if self.key == "epsilon" else 2))  # A gap can be vast.
        inner = (3 * low + high) / 4, (low + 3 * high) / 4
        if self.detector == VERDICT:
            now = settings.verdict.sensitivity
            return {
                self.key: min(
                    max(_between(*(now * math.exp(-level) for level in inner)), LEAST_SENSITIVITY),
                    MOST_SENSITIVITY,
                )
            }
        if self.key != "epsilon":
            now, base = self._divisor(settings)
            return {self.key: max(0.0, _between(*(now * math.exp(level) - base for level in inner)))}
        if max(map(abs, inner)) > LARGEST_LOG:
            return {"epsilon": None, "log_epsilon": -_between(*inner)}
        return {"epsilon": _between(*(math.exp(-level) for level in inner)), "log_epsilon": None}

    def turned[Settings: PipelineSettings](self, settings: Settings, keys: dict[str, Any]) -> Settings:
        if self.detector == VERDICT:
            return replace(settings, verdict=replace(settings.verdict, **keys))
        return with_rule(settings, self.detector, **keys)


def gaps(levels: Array) -> Array:
    """The stretches (low, high) within which a threshold flags the same rows, the strictest first."""
    distinct = np.unique(levels[np.isfinite(levels)])[::-1]
    if not len(distinct):
        return np.empty((0, 2))
    edges = np.concatenate(
        [[distinct[0] + max(MARGIN, abs(distinct[0]) * 1e-6)], distinct, [distinct[-1] - MARGIN]]
    )
    return np.column_stack([edges[1:], edges[:-1]])


def _log(scores: Array) -> Array:
    return np.log(np.minimum(scores, 1e100), out=np.full_like(scores, -np.inf), where=scores > 0)


def _between(one: float, other: float) -> float:
    low, high = sorted((one, other))
    middle = math.sqrt(low) * math.sqrt(high) if low > 0 else (low + high) / 2
    roundings = (float(f"{middle:.{digits}g}") for digits in range(3, 17))
    return next((rounded for rounded in roundings if low <= rounded <= high), middle)
