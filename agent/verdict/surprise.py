"""How surprising each sample is to this host.

A feature's *loudness* is its deviation over its *reach*: the deviation that is far out for it. The *evidence*
is a soft count of the loud features. The score sets that against what the host shows on an ordinary day.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array, Mask, Rows
from agent.learning.context import Context
from agent.memory import Learner, PerFeature, Shared
from agent.schema import HOUR, MINUTE
from agent.verdict.routine import SLOT, Routine
from agent.verdict.spread import Spread
from agent.verdict.views import BURST, DRIFT, RELATION, Strays, Views

REACH_SIGMAS = np.array([14, 12, 9, 8, 6])  # For each view. Real tails are far heavier than a Gaussian's.
REACH_RECORDS = 2
LEAST_REACH = 0.05  # As a share of the expected level.
STEEPNESS, TAIL_WEIGHT, LOUDEST = 5, 0.4, 16
AUDIBLE = 0.3  # A lower loudness gives no evidence to speak of.
QUIET_THRESHOLD, NOISY_THRESHOLD, HEADROOM, LEEWAY = 1.3, 3.2, 3, 0.8
ROUTINE_TOLERANCE, ROUTINE_LEFTOVER = 1.3, 0.1
RELATION_WARMUP = 12 * HOUR
ONSET_ROWS = 3
GAP, GAP_STEPS = 30 * MINUTE, 5


def evidence(loudness: Array, min_deviation: Array) -> Array:
    """Nearly 0 below a loudness of 1 and about 1 above it. Size adds slowly, so breadth outweighs it.

    Where a smallest deviation says what matters, size can be trusted, and one feature can alarm on any host.
    """
    power = np.minimum(loudness, LOUDEST) ** STEEPNESS
    tail = np.log1p(power) * np.where(min_deviation, 1, TAIL_WEIGHT) / STEEPNESS
    return power / (1 + power) + tail


@dataclass(frozen=True, slots=True)
class Surprises:
    score: Array  # n; NaN when no feature can be judged.
    threshold: float  # The evidence that gives a score of 1.
    strays: Strays
    reach: Array  # View × n × d, like the loudness, which is 0 where a deviation does not count.
    loudness: Array
    loudest: Array  # n × d, over the views.


class Surprise(Learner):
    last_time: Shared[float]
    typical_peak: Shared[float]
    # The rows that wait to be learned.
    facts: Shared[Array]  # n × (local time, evidence, evidence with the routine's).
    deviations: PerFeature
    levels: PerFeature
    sizes: PerFeature

    def __init__(self, context: Context, features: FeatureSet, sustain: float) -> None:
        self.context, self.features = context, features
        self.views, self.routine = Views(context, sustain), Routine(context.width)
        beats = max(context.warmup_rows, context.learning.min_samples * self.views.beat_rows)
        # The first samples have nothing to deviate from, and the warm-up includes them.
        burst = max(1, context.warmup_rows - self.views.burst_rows // 2 - 1)
        relation = max(beats, context.rows(RELATION_WARMUP))
        self.spread = Spread(context, np.array([burst, beats, beats, relation]))
        self.last_time, self.typical_peak = np.nan, 0.0
        self._gap = max(GAP, GAP_STEPS * context.step)
        self._watched = features.judged | ~features.judged.any()  # With none judged, bands still warm up.
        self._ignored_way = 1.0 * features.falls_matter - features.rises_matter  # −1 down, 1 up, 0 neither.
        self._clear()

    @property
    def warmup_left(self) -> float:
        rows = self.spread.needed_rows[BURST, 0] - self.spread.counts[BURST, self._watched].max()
        return max(0.0, float(rows)) * self.context.step

    @property
    def threshold(self) -> float:
        return min(max(HEADROOM * self.typical_peak + LEEWAY, QUIET_THRESHOLD), NOISY_THRESHOLD)

    def gaps(self, times: Array) -> list[int]:
        """The rows, other than the first, that follow a gap or a step of the clock."""
        return [row for row, (a, b) in enumerate(pairwise(times.tolist()), 1) if abs(b - a) > self._gap]

    def score(self, samples: Rows) -> Surprises:
        """The samples must not span a gap."""
        if abs(samples.times[0] - self.last_time) > self._gap:
            self.views.forget_recent()
        self.last_time = float(samples.times[-1])
        strays = self.views.advance(samples.raw)
        size = np.abs(strays.deviation)
        reach, loudness = self._loudness(strays, size)
        sizes = loudest = np.zeros_like(samples.raw)
        total = whole = loudest[:, 0]
        if np.count_nonzero(loudness):  # Live, most blocks are silent.
            sizes = np.fmax(np.fmax.reduce(size * (loudness > AUDIBLE)), 0)
            # One broken relation disturbs the predictions of all its partners; the loudest is the culprit.
            broken = loudness[RELATION]
            broken *= broken == np.maximum.reduce(broken, axis=1, keepdims=True)
            loudest = np.maximum.reduce(loudness)
            parts = evidence(loudest, self.features.min_deviation)
            whole = np.add.reduce(parts, axis=1)
            total = self._without_routine(samples.local_times, sizes, parts, whole)
        if not self.context.learning.frozen:
            self.facts = np.concatenate([self.facts, np.array([samples.local_times, total, whole]).T])
            # Memory that a reboot frees is no alarm, and must not pass for its usual spread either.
            size[strays.deviation * self._ignored_way > reach] = np.nan
            self.deviations = np.concatenate([self.deviations, size[:DRIFT]], axis=1)
            self.levels = np.concatenate([self.levels, strays.expected[BURST]])
            self.sizes = np.concatenate([self.sizes, sizes])
        blind = np.isnan(np.fmin.reduce((reach[BURST] + strays.seen[BURST])[:, self._watched], axis=1))
        score = np.where(blind, np.nan, total / self.threshold)
        return Surprises(score, self.threshold, strays, reach, loudness, loudest)

    def add_onsets(self, found: Surprises, row: int) -> None:
        """Let features that have only just moved share the blame, though they gave no evidence yet.

        Taking memory costs CPU, and the CPU's burst can be ripe seconds before the memory's.
        """
        latest, expected = self.views.latest(row, ONSET_ROWS), found.strays.expected[BURST, row]
        heard = self._heard(
            latest - expected, np.abs(latest - expected), np.abs(expected), found.reach[BURST, row]
        )
        rising = heard.all(0) & (heard[-1] > found.loudness[BURST, row])
        found.loudness[BURST, row, rising] = heard[-1, rising]
        found.strays.seen[BURST, row, rising] = latest[-1, rising]

    def refresh(self, in_incident: Mask) -> None:
        self.views.refresh()
        if len(self.facts):
            local_times, total, whole = self.facts.T
            # The routine explains these rows. In the spread they would hide the same load at another time.
            self.deviations[:, (whole > self.threshold) & (total < whole)] = np.nan
            self.spread.learn(self.deviations, self.levels, in_incident)
            self.routine.learn(local_times, self.sizes, total)
            self.typical_peak = self.routine.typical_peak(local_times[-1])
        self._clear()

    def _clear(self) -> None:
        width = self.context.width
        self.facts, self.deviations = np.empty((0, 3)), np.empty((DRIFT, 0, width))
        self.levels = self.sizes = np.empty((0, width))
        self._reach: Array | None = None

    def _loudness(self, strays: Strays, size: Array) -> tuple[Array, Array]:
        level = np.abs(strays.expected)
        self._reach = self._learned_reach() if self._reach is None else self._reach
        reach = np.maximum(self._reach, level * LEAST_REACH)
        return reach, self._heard(strays.deviation, size, level, reach)

    def _heard(self, deviation: Array, size: Array, level: Array, reach: Array) -> Array:
        counts = (size > self.features.margin(level)) & (deviation * self._ignored_way <= 0)
        return np.fmax(np.minimum(size * (counts & self.features.judged) / reach, 1e3), 0)

    def _learned_reach(self) -> Array:
        reach = np.concatenate([self.spread.sigma(), self.views.drift.spread[None]]) * REACH_SIGMAS[:, None]
        # CPU on a busy host has no room for 14σ. Where we know what matters, well past the record will do.
        least = self.features.min_deviation
        reach[BURST] = np.minimum(reach[BURST], np.where(least, REACH_RECORDS * self.spread.record(), np.inf))
        # Half of it, since on a quiet host one feature alarms only well beyond its reach.
        return np.maximum(reach, least / 2)[:, None]

    def _without_routine(self, local_times: Array, sizes: Array, parts: Array, whole: Array) -> Array:
        """An event is routine only if all of it is. With one new feature in it, all of it counts."""
        total, slots, notable = whole.copy(), local_times // SLOT, whole > QUIET_THRESHOLD / 3
        for slot in set(slots[notable].tolist()):
            rows = notable & (slots == slot)
            new = sizes[rows] > ROUTINE_TOLERANCE * self.routine.usual_sizes(slot * SLOT)
            leftover = (parts[rows] * new).sum(1)
            total[rows] = np.where(leftover < ROUTINE_LEFTOVER * self.threshold, leftover, total[rows])
        return total
