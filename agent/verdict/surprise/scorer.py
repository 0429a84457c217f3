"""Turn the views' readings into a score."""

from typing import NamedTuple

import numpy as np

from agent.frame import Array, Mask, Rows
from agent.saved import nested, per_feature, shared, step_free
from agent.schema import DAY
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.band import BAND_LOUDNESS, Band
from agent.verdict.surprise.evidence import evidence_of
from agent.verdict.surprise.levels import Block, Levels
from agent.verdict.surprise.routine import SLOT, Routine
from agent.verdict.surprise.views.stack import MAIN, Readings, ViewStack

# The threshold is `HEADROOM` times the evidence of an ordinary six hours plus `LEEWAY`, within these two.
QUIET_THRESHOLD, NOISY_THRESHOLD = 1.3, 3.2
HEADROOM, LEEWAY = 3, 0.8
NOTABLE = QUIET_THRESHOLD / 3  # Less evidence is not worth a look at the routine.
ROUTINE_TOLERANCE = 1.3  # A job may run this much harder than it usually does.
ROUTINE_LEFTOVER = 0.1  # With more of the threshold than this unexplained, an event is no routine.
MATURE_AFTER = DAY


class Surprises(NamedTuple):
    score: Array  # n; NaN when no feature can be judged.
    threshold: float  # The evidence that gives a score of 1.
    feature_scores: Array  # n × d; 1 is the edge of the band.
    lower: Array
    upper: Array
    block: Block
    readings: Readings


class Scorer:
    levels: Levels = nested("levels")
    views: ViewStack = nested("views")
    routine: Routine = step_free(nested("routine"))
    band: Band = step_free(nested("band"))
    typical_peak: float = step_free(shared("typical_peak"))
    rows_learned: int = shared("rows_learned")
    # Of the rows that wait for the end of their run.
    local_times: Array = shared("unlearned.local_times")
    evidence: Array = shared("unlearned.evidence")
    expected: Array = per_feature("unlearned.expected")
    audible: Array = per_feature("unlearned.sizes")  # Each feature's largest audible deviation.

    def __init__(self, context: VerdictContext) -> None:
        self.context, self.features = context, context.features
        self.levels, self.views = Levels(context), ViewStack(context)
        self.routine, self.band = Routine(context.width), Band(context.features)
        self.typical_peak, self.rows_learned = 0.0, 0
        self._watched = context.judged | ~context.judged.any()  # With none judged, bands still warm up.
        self._clear()

    @property
    def warmup_left(self) -> float:
        return float(self.views.main.rows_to_warm_up()[self._watched].min()) * self.context.step

    @property
    def threshold(self) -> float:
        return min(max(HEADROOM * self.typical_peak + LEEWAY, QUIET_THRESHOLD), NOISY_THRESHOLD)

    def score(self, rows: Rows) -> Surprises:
        self.routine.note_offset(rows.local_times.item(0), rows.local_times.item(0) - rows.times.item(0))
        block = self.levels.advance(rows.raw)
        readings, audible = self.views.read(block)
        loudest = np.maximum.reduce(readings.loudness)
        evidence = with_routine = np.zeros(len(rows))
        if np.count_nonzero(loudest):
            by_feature = evidence_of(loudest, self.features)
            with_routine = np.add.reduce(by_feature, axis=1)
            evidence = self._without_routine(rows.local_times, audible, by_feature, with_routine)
        if not self.context.learning.frozen:
            self.views.set_aside(readings, (with_routine > self.threshold) & (evidence < with_routine))
            self.local_times = np.concatenate([self.local_times, rows.local_times])
            self.evidence = np.concatenate([self.evidence, evidence])
            self.expected = np.concatenate([self.expected, block.expected])
            # The expected level follows a long job, but the routine must know the whole of it.
            away = np.abs(block.level - block.lately)
            audible = np.fmax(audible, away * (away > readings.reach[MAIN]))
            self.audible = np.concatenate([self.audible, audible])

        half_width = self.band.half_width(readings.reach[MAIN])
        # Within the smallest deviation a feature has no loudness, yet it is more or less strange.
        within_band = np.minimum(np.abs(block.level - block.expected) / (half_width + 1e-300), 1)
        is_blind = np.isnan(np.fmin.reduce(within_band[:, self._watched], axis=1))
        return Surprises(
            np.where(is_blind, np.nan, evidence / self.threshold),
            self.threshold,
            np.maximum(within_band, loudest / BAND_LOUDNESS),
            *self.band.edges(block.expected, half_width),
            block,
            readings,
        )

    def learn(self, in_incident: Mask) -> None:
        """End the run. `in_incident` has an entry for each row that waits."""
        maturity = min(1, self.rows_learned / self.context.rows(MATURE_AFTER))
        self.views.learn(self.levels.end_hours(), self.expected, in_incident, maturity)
        if len(self.local_times):
            self.band.learn(self.expected)
            self.routine.learn(self.local_times, self.audible, self.evidence)
            self.typical_peak = self.routine.typical_peak(self.local_times[-1])
            self.rows_learned += len(self.local_times)
        self._clear()

    def forget_recent(self) -> None:
        self.levels.forget_recent()
        self.views.forget_recent()

    def pause(self) -> None:
        self.levels.pause()
        self.views.forget_recent()

    def _clear(self) -> None:
        self.local_times = self.evidence = np.empty(0)
        self.expected = self.audible = np.empty((0, self.context.width))

    def _without_routine(self, local_times: Array, audible: Array, by_feature: Array, whole: Array) -> Array:
        """An event is routine only if all of it is. With one new feature in it, all of it counts."""
        if not np.count_nonzero(notable := whole > NOTABLE):
            return whole
        evidence, slots = whole.copy(), local_times // SLOT
        for slot in set(slots[notable].tolist()):
            rows = notable & (slots == slot)
            is_new = audible[rows] > ROUTINE_TOLERANCE * self.routine.usual_sizes(slot * SLOT)
            leftover = (by_feature[rows] * is_new).sum(1)
            evidence[rows] = np.where(leftover < ROUTINE_LEFTOVER * self.threshold, leftover, whole[rows])
        return evidence
