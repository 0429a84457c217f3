"""Turn the views' readings into a score."""

from typing import NamedTuple

import numpy as np

from agent.frame import Array, Mask, Rows, appended
from agent.saved import nested, per_feature, shared, step_free
from agent.schema import DAY, HOUR
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.band import BAND_LOUDNESS, Band
from agent.verdict.surprise.evidence import evidence_of
from agent.verdict.surprise.levels import Block, Levels
from agent.verdict.surprise.routine import SLOT, Routine
from agent.verdict.surprise.views.stack import MAIN, Measured, ViewStack

# The threshold is `HEADROOM` times the evidence of an ordinary six hours plus `LEEWAY`, within these two.
QUIET_THRESHOLD, NOISY_THRESHOLD = 1.3, 3.2
HEADROOM, LEEWAY = 3, 0.8
NOTABLE = QUIET_THRESHOLD / 3  # Less evidence is not worth a look at the routine.
ROUTINE_TOLERANCE = 1.3  # A job may run this much harder than it usually does.
ROUTINE_LEFTOVER = 0.1  # With more of the threshold than this unexplained, an event is no routine.
MATURE_AFTER = DAY
# A stretch is shorter than a creep takes to show, and small enough to stay in the processor's cache.
LONGEST_STRETCH, STRETCH_CELLS = 8 * HOUR, 2**15


class Stretch(NamedTuple):
    """Some runs, measured at once."""

    local_times: Array
    block: Block
    measured: Measured
    floors: Array  # n × d; of the band.
    away: Array  # n × d; from the level of the last hours.
    is_seen: Mask  # n × d; whether the feature is watched, and has a level and an expected one.


class Surprises(NamedTuple):
    """Of some rows of one run."""

    score: Array  # NaN when no feature can be judged.
    threshold: float  # The evidence that gives a score of 1.
    stretch: Stretch
    rows: slice  # Their place in it.


class Bands(NamedTuple):
    """Each n × d."""

    feature_scores: Array  # 1 is the edge of the band.
    expected: Array
    lower: Array
    upper: Array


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
        self.is_frozen, self._mature_rows = context.learning.frozen, context.rows(MATURE_AFTER)
        self._clear()

    @property
    def warmup_left(self) -> float:
        return float(self.views.main.rows_to_warm_up()[self._watched].min()) * self.context.step

    @property
    def threshold(self) -> float:
        return min(max(HEADROOM * self.typical_peak + LEEWAY, QUIET_THRESHOLD), NOISY_THRESHOLD)

    @property
    def most_rows(self) -> int:
        """Of a stretch, though it may always be one run."""
        if not self.levels.has_beats:
            return 0
        return min(self.context.rows(LONGEST_STRETCH), STRETCH_CELLS // self.context.width)

    def measure(self, rows: Rows, run_ends: list[int]) -> Stretch:
        """Then each run is scored and learned in turn."""
        block = self.levels.advance(rows.raw, run_ends)
        measured = self.views.measure(block)
        deviation, floors = (
            measured.readings.deviation[MAIN],
            self.band.floors(block.expected, self.is_frozen),
        )
        away, is_seen = np.abs(block.level - block.lately), (deviation == deviation) & self._watched
        return Stretch(rows.local_times, block, measured, floors, away, is_seen)

    def score(self, stretch: Stretch, rows: slice, utc_offset: float) -> Surprises:
        local_times, measured, threshold = stretch.local_times[rows], stretch.measured, self.threshold
        self.routine.note_offset(local_times.item(0), utc_offset)
        away, reach = stretch.away[rows], measured.readings.reach[MAIN, rows]
        evidence, audible, is_routine = np.zeros(len(away)), np.zeros(away.shape), None
        if heard := self.views.read(measured, rows):
            loudest, audible = heard
            by_feature = evidence_of(loudest, self.features)
            evidence = whole = np.add.reduce(by_feature, axis=1)
            if np.count_nonzero(notable := whole > NOTABLE):
                evidence = self._without_routine(local_times, audible, by_feature, whole, notable)
                is_routine = (whole > threshold) & (evidence < whole)
        if not self.is_frozen:
            self.views.set_aside(measured, rows, is_routine)
            self.local_times = appended(self.local_times, local_times)
            self.evidence = appended(self.evidence, evidence)
            self.expected = np.concatenate([self.expected, stretch.block.expected[rows]])
            # The expected level follows a long job, but the routine must know the whole of it.
            self.audible = appended(self.audible, np.fmax(audible, away * (away > reach)))
        can_judge = np.logical_or.reduce(stretch.is_seen[rows] & (reach == reach), axis=1)
        return Surprises(np.where(can_judge, evidence / threshold, np.nan), threshold, stretch, rows)

    def bands(self, stretch: Stretch) -> Bands:
        """Once all of it is scored."""
        readings, expected = stretch.measured.readings, stretch.block.expected
        half_width = self.band.half_width(readings.reach[MAIN])
        # Within the smallest deviation a feature has no loudness, yet it is more or less strange.
        within_band = np.minimum(np.abs(readings.deviation[MAIN]) / (half_width + 1e-300), 1)
        scores = np.maximum(within_band, np.maximum.reduce(readings.loudness) / BAND_LOUDNESS)
        return Bands(scores, expected, *self.band.edges(expected, half_width, stretch.floors))

    def accept(self, features: Mask, stretch: Stretch, run: int, rows_done: int) -> None:
        """As the stretch's run of this number ends."""
        hours_done = stretch.block.run_ends[run - 1].hours if run else 0
        self.views.accept(features, stretch.measured, rows_done, len(stretch.block.hours) - hours_done)

    def learn(self, in_incident: Mask) -> None:
        """End the run. `in_incident` has an entry for each row that waits."""
        self.views.learn(self.expected, in_incident, min(1, self.rows_learned / self._mature_rows))
        if len(self.local_times):
            self.routine.learn(self.local_times, self.audible, self.evidence)
            self.typical_peak = self.routine.typical_peak(self.local_times.item(-1))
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

    def _without_routine(
        self, local_times: Array, audible: Array, by_feature: Array, whole: Array, notable: Mask
    ) -> Array:
        """An event is routine only if all of it is. With one new feature in it, all of it counts."""
        evidence, slots = whole.copy(), local_times // SLOT
        for slot in set(slots[notable].tolist()):
            rows = notable & (slots == slot)
            is_new = audible[rows] > ROUTINE_TOLERANCE * self.routine.usual_sizes(slot * SLOT)
            leftover = (by_feature[rows] * is_new).sum(1)
            evidence[rows] = np.where(leftover < ROUTINE_LEFTOVER * self.threshold, leftover, whole[rows])
        return evidence
