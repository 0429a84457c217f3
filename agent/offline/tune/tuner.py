"""Choose a threshold on the validation part. Every reported figure comes from a real replay with it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from agent.errors import UserError
from agent.frame import Array, Mask, rows_in
from agent.offline.evaluate.evaluation import VERDICT
from agent.offline.evaluate.scoring import by_incident, by_sample
from agent.offline.judging import judgements
from agent.offline.terminal import tell
from agent.offline.training import with_rule
from agent.offline.tune.splitting import Part
from agent.offline.tune.thresholds import Knob, gaps
from agent.pipeline import Judgement, Pipeline, PipelineSettings, State
from agent.stats.streaks import streaks

# Below it the verdict is deaf, and above it noise opens incidents, however calm or wild one week was.
LEAST_FOR_BUDGET, MOST_FOR_BUDGET = 0.3, 4
FINALISTS = 6  # A verdict's incidents latch, so its best thresholds on paper are each replayed.


@dataclass(frozen=True)
class Tuner:
    settings: PipelineSettings
    state: State
    knob: Knob
    validation: Part

    def flags(self, keys: dict[str, Any], part: Part) -> Mask:
        name, found = self.knob.detector, self._replay(self.knob.turned(self.settings, keys), part)
        return np.concatenate([j.verdict.anomaly if name == VERDICT else j.rules[name].flag for j in found])

    def figures(self, keys: dict[str, Any], part: Part, labelled: bool = True) -> dict[str, Any]:
        truth, flags = part.truth, self.flags(keys, part)
        times = truth.times[truth.scored]
        figures: dict[str, Any] = {"rows": len(times)}
        if labelled:
            figures["samples"] = by_sample(truth, flags).to_json()
        if truth.timed and (paging := by_incident(truth, flags)).days:
            pages = len(paging.starts)
            figures |= {
                "start": times[0],
                "end": times[-1],
                "pages": pages,
                "pages_per_week": 7 * pages / paging.days,
            }
        if truth.timed and labelled:
            figures["incidents"] = paging.to_json()
        return figures

    def best_f1(self, by: Literal["sample", "incident"]) -> dict[str, Any]:
        truth = self.validation.truth
        if not len(truth.incidents):
            raise UserError(
                "the validation part holds no labelled anomaly, so every threshold has F1 0: "
                "choose the parts with --train and --validation, or give --pages-per-week"
            )
        levels, choices = self._choices(by_peaks=by == "incident")
        scores = self._sample_f1(levels, choices) if by == "sample" else self._incident_f1(levels, choices)
        if not scores.any():
            raise UserError(
                f"at no threshold does {self.knob.detector} flag an anomaly of the validation part"
            )
        # Of thresholds that do equally well, the middle one is the farthest from doing worse.
        ties = (np.flatnonzero(scores == f1) for f1 in np.unique(scores)[::-1][:FINALISTS])
        finalists = [self._keys(choices[tied[len(tied) // 2]]) for tied in ties]
        if self._is_predictable:
            return finalists[0]
        if self.knob.detector == VERDICT:
            # First, so that it stays unless another does better.
            finalists.insert(0, {self.knob.key: self.settings.verdict.sensitivity})
        return max(finalists, key=lambda keys: self.figures(keys, self.validation)[f"{by}s"]["f1"])

    def within_budget(self, pages_per_week: float) -> dict[str, Any]:
        """The keenest threshold before the budget is first broken."""
        truth, (levels, choices) = self.validation.truth, self._choices(by_peaks=True)

        if pages_per_week * by_incident(truth, truth.scored).days < 7:
            tell(
                "the validation part is too short to afford a page, so the threshold is above all its scores"
            )

        @cache
        def is_over(choice: int) -> bool:
            keys = self._keys(choices[choice])
            flags = levels > choices[choice, 0] if self._is_predictable else self.flags(keys, self.validation)
            paging = by_incident(truth, flags)
            return len(paging.starts) > pages_per_week * paging.days / 7

        keys = self._keys(choices[max(0, _first(is_over, len(choices)) - 1)])
        if self.knob.detector == VERDICT and not LEAST_FOR_BUDGET <= keys[self.knob.key] <= MOST_FOR_BUDGET:
            tell(f"to meet a budget, the sensitivity stays within {LEAST_FOR_BUDGET} to {MOST_FOR_BUDGET}")
            keys[self.knob.key] = min(max(keys[self.knob.key], LEAST_FOR_BUDGET), MOST_FOR_BUDGET)
        return keys

    def _replay(self, settings: PipelineSettings, part: Part) -> Iterator[Judgement]:
        """Without the rules that cannot change the result."""
        for name, rule in settings.rules.enabled().items():
            if name != self.knob.detector and not (self.knob.detector == VERDICT and rule.verdict_weight):
                settings = with_rule(settings, name, enabled=False)
        return judgements(Pipeline(settings, part.history.step, self.state), part.history)

    def _keys(self, choice: Array) -> dict[str, Any]:
        return self.knob.keys(self.knob.probing(self.settings), *choice)

    @property
    def _is_predictable(self) -> bool:
        """Whether the levels alone tell the flags, as they do unless the threshold changes what follows."""
        learning = self.settings.learning
        return self.knob.key in ("epsilon", "k") and (learning.frozen or learning.flagged in ("keep", "clip"))

    def _choices(self, by_peaks: bool) -> tuple[Array, Array]:
        history, probing = self.validation.history, self.knob.probing(self.settings)
        found = self._replay(probing, self.validation)
        levels = np.where(
            self.validation.truth.scored, self.knob.levels(found, probing, history.step), -np.inf
        )
        # A latched incident is opened by its peak, and the rows on its flanks change nothing.
        is_peak = (levels >= np.append(-np.inf, levels[:-1])) & (levels >= np.append(levels[1:], -np.inf))
        choices = gaps(levels[is_peak] if by_peaks and self.knob.detector == VERDICT else levels)
        if not len(choices):
            raise UserError(f"{self.knob.detector} scores no row of the validation part: give more history")
        return levels, choices

    def _sample_f1(self, levels: Array, choices: Array) -> Array:
        truth = self.validation.truth
        anomalous = levels[truth.anomalous & truth.scored]
        caught, flagged = (
            len(x) - np.searchsorted(np.sort(x), choices[:, 0], "right") for x in (anomalous, levels)
        )
        return np.asarray(2 * caught / (flagged + len(anomalous)))

    def _incident_f1(self, levels: Array, choices: Array) -> Array:
        truth, scores, best = self.validation.truth, np.zeros(len(choices)), 0.0
        hold = (
            rows_in(self.settings.verdict.hold_at(self.state.step), self.state.step)
            if self.knob.detector == VERDICT
            else 0
        )
        for choice, low in enumerate(choices[:, 0]):
            calm_rows = streaks(levels[:, None] <= low, np.array([hold]))[:, 0]
            tally = by_incident(truth, calm_rows <= hold).tally
            scores[choice], best = tally.f1, max(best, tally.f1)
            incidents = tally.caught + tally.missed
            if 2 * incidents / (2 * incidents + tally.false) < best / 2:
                break  # With this many false pages, not even catching everything comes near.
        return scores


def _first(holds: Callable[[int], bool], count: int) -> int:
    """Where `holds` turns true, sought from the start, as a flag that is always up pages little again."""
    end = 1
    while end < count and not holds(end):
        end *= 2
    return bisect_left(range(count), True, end // 2, min(end, count), key=holds)
