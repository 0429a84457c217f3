"""Where each feature stands and where it is expected, which is what all the views start from.

Most views move once a *beat*, which is a minute or one sample if that is longer. So they cost next to nothing
at 1 s, and behave there as they do on history.
"""

from typing import NamedTuple

import numpy as np

from agent.frame import Array, Counts
from agent.saved import per_feature, shared, step_free
from agent.schema import HOUR, MINUTE
from agent.stats.windows import extended, mean, median, windows
from agent.verdict.context import VerdictContext

BEAT = MINUTE
SMOOTHING = 3 * MINUTE
RECENT, RECENT_BEATS = 30 * MINUTE, 6  # Whichever is longer. Its median is taken this often in that time.
LATELY_HOURS = 7
FEWEST_SPARSE = 4
FIRST_HOUR_ENDS = 5 * MINUTE  # So that a young host has an hourly level too.


def beats_in(seconds: float, context: VerdictContext, at_least: int = 1) -> int:
    return max(context.rows(seconds) // context.rows(BEAT), at_least)


class Beats(NamedTuple):
    """The beats that a block completed: each array has a row for each, and a column for each feature."""

    level: Array  # The mean of the last three minutes.
    recent: Array  # The median of the half hour before.
    expected: Array
    means: Array  # Of each beat by itself. These begin half an hour earlier.


class Block(NamedTuple):
    """Some rows, as the views get them."""

    level: Array  # n × d; the median of the last samples, which moves once a change has lasted `sustain`.
    expected: Array  # n × d
    lately: Array  # d; the level of the last hours.
    samples: Array  # The rows themselves, after the earlier ones that the first median reaches back to.
    beats: Beats | None
    beats_done: Counts  # For each row, how many of those beats were complete with it.

    def window(self, row: int) -> Array:
        """The samples whose median is this row's level."""
        return self.samples[row : row + 1 + len(self.samples) - len(self.level)]


class Levels:
    samples: Array = per_feature("samples")
    open_beat: Array = per_feature("open_beat")  # Its samples so far.
    beats: Array = per_feature("beats")
    recent: Array = per_feature("recent")  # 1 × d, as of the last beat.
    beats_since_median: int = shared("beats_since_median")
    hours: Array = step_free(per_feature("hours"))  # The recent level as each of the last hours ended.
    lately: Array = step_free(per_feature("lately"))  # Their median.
    rows_into_hour: int = shared("rows_into_hour")

    def __init__(self, context: VerdictContext) -> None:
        self.width, self.beat_rows, self.hour_rows = context.width, context.rows(BEAT), context.rows(HOUR)
        self.median_rows = 2 * context.rows(context.settings.sustain) - 1
        self.smoothed_beats = beats_in(SMOOTHING, context)
        self.recent_beats = beats_in(RECENT, context, RECENT_BEATS)
        self.stride, self.beats_since_median = self.recent_beats // RECENT_BEATS, 0
        self.hours, self.lately = np.full((LATELY_HOURS, self.width), np.nan), np.full(self.width, np.nan)
        self.rows_into_hour = max(0, self.hour_rows - context.rows(FIRST_HOUR_ENDS))
        self.forget_recent()

    def forget_recent(self) -> None:
        self.samples = self.open_beat = self.beats = np.empty((0, self.width))
        self.recent = np.full((1, self.width), np.nan)

    def pause(self) -> None:
        """Only the recent level stays, as what to expect afterwards."""
        self.samples, self.open_beat = self.samples[:0], self.open_beat[:0]
        self.beats = self.recent.repeat(len(self.beats), axis=0)

    def advance(self, raw: Array) -> Block:
        self.rows_into_hour += len(raw)
        first = len(self.open_beat) + 1
        beats_done = np.arange(first, first + len(raw)) // self.beat_rows
        self.open_beat = np.concatenate([self.open_beat, raw])
        beats, recent = None, self.recent
        if complete := len(self.open_beat) // self.beat_rows * self.beat_rows:
            by_beat = self.open_beat[:complete].reshape(-1, self.beat_rows, self.width)
            beats = self._add_beats(mean(by_beat.swapaxes(0, 1)))
            recent = np.concatenate([recent, beats.recent])
            self.open_beat, self.recent = self.open_beat[complete:], recent[-1:]

        self.samples = extended(self.samples, max(self.median_rows, self.beat_rows) - 1, raw)
        level = self._level(len(raw))
        expected = self._expected(level, recent.take(beats_done, axis=0))
        return Block(
            level, expected, self.lately, self.samples[1 - self.median_rows - len(raw) :], beats, beats_done
        )

    def end_hours(self) -> Array:
        """Gives the level of each hour that has ended since the last call."""
        if not len(self.beats) and len(self.open_beat):  # A warm-up may be shorter than a beat.
            self.recent = median(self.open_beat)[None]
        count, self.rows_into_hour = divmod(self.rows_into_hour, self.hour_rows)
        ended = self.recent.repeat(count, axis=0)
        if count:
            self.hours = np.concatenate([self.hours, ended])[-LATELY_HOURS:]
            self.lately = median(self.hours)
        return ended

    def _level(self, rows: int) -> Array:
        size, samples = self.median_rows, self.samples
        level = median(windows(samples[1 - size - rows :], size), (size + 1) // 2)
        if self.beat_rows > size and np.count_nonzero(unknown := np.isnan(level)):
            # A feature with a value only now and then has the median of its last beat.
            sparse = np.logical_or.reduce(unknown) & (np.add.reduce(samples == samples) >= FEWEST_SPARSE)
            if np.count_nonzero(sparse):
                slow = median(windows(samples[:, sparse], self.beat_rows), FEWEST_SPARSE)
                level[:, sparse] = np.where(unknown[:, sparse], slow, level[:, sparse])
        return level

    def _add_beats(self, means: Array) -> Beats:
        # Medians are the costly part, so each serves for `stride` beats.
        stride, phase = self.stride, self.beats_since_median
        self.beats = history = extended(self.beats, self.recent_beats + stride, means)
        medians = median(windows(history[stride - phase : -1], self.recent_beats)[:, ::stride])
        recent = medians[np.arange(phase, phase + len(means)) // stride]
        self.beats_since_median = (phase + len(means)) % stride
        recent = np.where(recent == recent, recent, means)  # A first beat is the best guide that there is.
        level = mean(windows(history[1 - self.smoothed_beats - len(means) :], self.smoothed_beats))
        return Beats(level, recent, self._expected(level, recent), history)

    def _expected(self, level: Array, recent: Array) -> Array:
        """A return to where a feature stood for hours is no news, even once the recent level has left."""
        return np.where(np.abs(level - self.lately) < np.abs(level - recent), self.lately, recent)
