"""Five ways in which a feature can stray, each as a deviation in the feature's own unit.

Only `burst` follows every sample. The others move once a beat, which is a minute or one sample if that is
longer, so they cost next to nothing at 1 s and behave there as they do on history.
"""

from dataclasses import dataclass

import numpy as np

from agent.frame import Array, Mask
from agent.learning.context import Context
from agent.memory import Learner, PerFeature, Shared
from agent.schema import HOUR, MINUTE
from agent.stats.windows import mean, median, windows
from agent.verdict.drift import WEEK_HOURS, Drift
from agent.verdict.relation import Relation

VIEW_NAMES = ("burst", "shift", "jitter", "relation", "drift")
BURST, SHIFT, JITTER, RELATION, DRIFT = range(len(VIEW_NAMES))
# Each window spans at least this long and this many beats.
RECENT_WINDOW, SHIFT_WINDOW, JITTER_WINDOW = (30 * MINUTE, 6), (3 * MINUTE, 1), (10 * MINUTE, 2)


@dataclass(frozen=True, slots=True)
class Strays:
    """All are view × n × d."""

    seen: Array
    expected: Array
    deviation: Array  # Signed. For jitter and drift it is less than `seen` − `expected`.


class Views(Learner):
    tail: PerFeature  # The samples that the next burst window reaches back to.
    partial: PerFeature  # The samples of the unfinished beat.
    beats: PerFeature
    last: PerFeature  # 3 × view × 1 × d: the last beat's strays. The burst's expectation is the recent level.
    phase: Shared[int]  # Beats since the recent level was last taken.
    rows_into_hour: Shared[int]

    def __init__(self, context: Context, sustain: float) -> None:
        self.context, self.beat_rows = context, context.rows(MINUTE)
        self.burst_rows = 2 * context.rows(sustain) - 1  # The median moves once half of them have.
        self.recent_beats, self.shift_beats, self.jitter_beats = (
            max(context.rows(seconds) // self.beat_rows, beats)
            for seconds, beats in (RECENT_WINDOW, SHIFT_WINDOW, JITTER_WINDOW)
        )
        self.stride, self.phase = self.recent_beats // RECENT_WINDOW[1], 0  # Medians are the costly part.
        self.relation, self.drift = Relation(context, self.beat_rows), Drift(context.width)
        self.rows_into_hour = max(0, context.rows(HOUR) - context.rows(5 * MINUTE))
        self.forget_recent()

    def forget_recent(self) -> None:
        """After a gap, what came before it is no guide to the next sample."""
        self.tail = self.partial = self.beats = np.empty((0, self.context.width))
        self.last = np.full((3, len(VIEW_NAMES), 1, self.context.width), np.nan)

    def advance(self, raw: Array) -> Strays:
        self.rows_into_hour += len(raw)
        waiting = len(self.partial)
        self.partial = np.concatenate([self.partial, raw])
        known = self.last
        if complete := len(self.partial) // self.beat_rows * self.beat_rows:
            beats = mean(self.partial[:complete].reshape(-1, self.beat_rows, raw.shape[1]).swapaxes(0, 1))
            known = self._by_beat(beats)
            self.partial, self.last = self.partial[complete:], known[:, :, -1:]
        beat_of_row = np.arange(waiting + 1, waiting + 1 + len(raw)) // self.beat_rows
        seen, expected, deviation = known.take(beat_of_row, axis=2)

        self.tail = _extended(self.tail, self.burst_rows - 1, raw)
        seen[BURST] = burst = median(windows(self.tail, self.burst_rows), (self.burst_rows + 1) // 2)
        expected[BURST] = usual = self._nearer(expected[BURST], burst)
        deviation[BURST] = burst - usual
        return Strays(seen, expected, deviation)

    def latest(self, row: int, count: int) -> Array:
        """The samples, `count` at most, that end the burst window of this row of the last `advance`."""
        return self.tail[row : row + self.burst_rows][-count:]

    def accept(self, features: Mask) -> None:
        """Take these features' present level as the start of their history."""
        self.drift.accept(features)
        self.last[2, DRIFT, 0, features] = np.nan

    def refresh(self) -> None:
        recent = self.last[1, BURST, 0]
        if not len(self.beats) and len(self.partial):  # A warm-up may be shorter than a beat.
            recent[:] = median(self.partial)
        hours, self.rows_into_hour = divmod(self.rows_into_hour, self.context.rows(HOUR))
        for _ in range(min(hours, WEEK_HOURS)):
            self.drift.add_hour(recent)
        self.relation.refresh()

    def _by_beat(self, beats: Array) -> Array:
        """The last beat's strays, and then those of these beats."""
        known = np.empty((3, len(VIEW_NAMES), 1 + len(beats), self.context.width))
        known[:, :, :1] = self.last
        seen, expected, deviation = known[:, :, 1:]

        self.beats = history = _extended(self.beats, self.recent_beats + self.stride, beats)
        medians = median(
            windows(history[self.stride - self.phase : -1], self.recent_beats)[:, :: self.stride]
        )
        recent = medians[np.arange(self.phase, self.phase + len(beats)) // self.stride]
        self.phase = (self.phase + len(beats)) % self.stride
        recent = np.where(recent == recent, recent, beats)  # A first beat is the best guide that there is.
        seen[:] = level = mean(windows(history[1 - self.shift_beats - len(beats) :], self.shift_beats))
        expected[BURST] = expected[JITTER] = recent
        expected[SHIFT] = self._nearer(recent, level)
        expected[RELATION] = level - self.relation.residuals(level)
        expected[DRIFT] = self.drift.usual

        stretch = history[-self.jitter_beats - len(beats) :]
        swings = windows(stretch, self.jitter_beats + 1)
        high, low = np.fmax.reduce(swings), np.fmin.reduce(swings)
        seen[JITTER] = np.where(high + low > 2 * recent, high, low)
        amplitude = mean(windows(np.abs(stretch[1:] - stretch[:-1]), self.jitter_beats)) / 2

        np.subtract(seen, expected, out=deviation)
        deviation[JITTER] = np.copysign(amplitude, deviation[JITTER])
        deviation[DRIFT] = np.minimum(np.maximum(deviation[DRIFT], -self.drift.creep), self.drift.creep)
        if not self.context.learning.frozen:
            self.relation.set_aside(level)
        return known

    def _nearer(self, recent: Array, seen: Array) -> Array:
        """A return to where a feature stood for hours is no news, even once the recent level has left."""
        lately = self.drift.lately
        return np.where(np.abs(seen - lately) < np.abs(seen - recent), lately, recent)


def _extended(history: Array, keep: int, rows: Array) -> Array:
    """The last `keep` rows of the history, padded with gaps, and then the new rows."""
    if len(history) < keep:
        history = np.concatenate([np.full((keep - len(history), rows.shape[1]), np.nan), history])
    return np.concatenate([history[len(history) - keep :], rows])
