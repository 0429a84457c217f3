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


class RunEnd(NamedTuple):
    """How much of a block is done as a run ends. Only then does an hour count as ended."""

    beats: int
    hours: int


class Beats(NamedTuple):
    """The beats that a block completed: each array has a row for each, and a column for each feature."""

    level: Array  # The mean of the last three minutes.
    recent: Array  # The median of the half hour before.
    expected: Array
    means: Array  # Of each beat by itself. These begin half an hour earlier.
    hours_done: Counts  # For each beat, how many of the block's hours had ended before it.
    run_ends: list[RunEnd]


class Block(NamedTuple):
    """Some rows, as the views get them."""

    level: Array  # n × d; the median of the last samples, which moves once a change has lasted `sustain`.
    expected: Array  # n × d
    lately: Array  # n × d; the level of the last hours.
    samples: Array  # The rows themselves, after the earlier ones that the first median reaches back to.
    beats: Beats | None
    beats_done: Counts  # For each row, how many of those beats were complete with it.
    hours: Array  # The level of each hour that ended within the block.
    run_ends: list[RunEnd]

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

    @property
    def has_beats(self) -> bool:
        """Until then a block must be a single run, whose samples give the recent level."""
        return bool(len(self.beats))

    def advance(self, raw: Array, ends: list[int]) -> Block:
        """A run ends after each of these numbers of rows."""
        rows, waiting = len(raw), len(self.open_beat)
        beats_done = np.arange(waiting + 1, waiting + 1 + rows) // self.beat_rows
        run_ends = [
            RunEnd((waiting + end) // self.beat_rows, (self.rows_into_hour + end) // self.hour_rows)
            for end in ends
        ]
        level, samples = self._add_samples(raw)
        means, recent = self._add_beats(raw)
        at_ends = recent
        if ends and not self.has_beats and len(self.open_beat):  # A warm-up may be shorter than a beat.
            at_ends = self.recent = median(self.open_beat)[None]
        hours, lately, hours_done = self._end_hours(at_ends, rows, dict(zip(ends, run_ends, strict=True)))

        beats = None
        if count := len(recent) - 1:
            at_beats = hours_done[self.beat_rows - waiting - 1 :: self.beat_rows]
            smooth = mean(windows(means[1 - self.smoothed_beats - count :], self.smoothed_beats))
            expected = expected_level(smooth, recent[1:], lately.take(at_beats, axis=0))
            beats = Beats(smooth, recent[1:], expected, means, at_beats, run_ends)
        lately = lately.take(hours_done, axis=0)
        expected = expected_level(level, recent.take(beats_done, axis=0), lately)
        return Block(level, expected, lately, samples, beats, beats_done, hours, run_ends)

    def _add_samples(self, raw: Array) -> tuple[Array, Array]:
        """Their levels, and the samples that those come from."""
        size, kept = self.median_rows, max(self.median_rows, self.beat_rows) - 1
        samples = extended(self.samples, kept, raw)
        self.samples, near = samples[len(raw) :].copy(), samples[kept + 1 - size :]
        level = median(windows(near, size), (size + 1) // 2)
        if self.beat_rows > size and np.count_nonzero(unknown := np.isnan(level)):
            # A feature with a value only now and then has the median of its last beat.
            sparse = np.logical_or.reduce(unknown) & (np.add.reduce(samples == samples) >= FEWEST_SPARSE)
            if np.count_nonzero(sparse):
                slow = median(windows(samples[:, sparse], self.beat_rows), FEWEST_SPARSE)
                level[:, sparse] = np.where(unknown[:, sparse], slow, level[:, sparse])
        return level, near

    def _add_beats(self, raw: Array) -> tuple[Array, Array]:
        """The means of earlier beats and new ones; the recent level before the new, and after each."""
        samples = np.concatenate([self.open_beat, raw])
        complete = len(samples) // self.beat_rows * self.beat_rows
        self.open_beat = samples[complete:].copy()
        if not complete:
            return self.beats, self.recent
        means = mean(samples[:complete].reshape(-1, self.beat_rows, self.width).swapaxes(0, 1))
        # Medians are the costly part, so each serves for `stride` beats.
        stride, phase = self.stride, self.beats_since_median
        history = extended(self.beats, self.recent_beats + stride, means)
        medians = median(windows(history[stride - phase : -1], self.recent_beats)[:, ::stride])
        recent = medians.take(np.arange(phase, phase + len(means)) // stride, axis=0)
        recent = np.where(recent == recent, recent, means)  # A first beat is the best guide that there is.
        recent = np.concatenate([self.recent, recent])
        self.beats, self.recent = history[len(means) :].copy(), recent[-1:].copy()
        self.beats_since_median = (phase + len(means)) % stride
        return history, recent

    def _end_hours(self, recent: Array, rows: int, ends: dict[int, RunEnd]) -> tuple[Array, Array, Counts]:
        """The hours' levels; what is `lately` before them and after each; how many precede each row."""
        hours_done, beats = np.zeros(rows, int), list[int]()
        for row, end in ends.items():
            if end.hours > len(beats):
                beats += [end.beats] * (end.hours - len(beats))
                hours_done[row:] = end.hours
        self.rows_into_hour += rows - len(beats) * self.hour_rows
        if not beats:
            return recent[:0], self.lately[None], hours_done
        hours = np.concatenate([self.hours, recent[beats]])
        lately = median(windows(hours, LATELY_HOURS))
        self.hours, self.lately = hours[-LATELY_HOURS:], lately[-1]
        return hours[LATELY_HOURS:], lately, hours_done


def expected_level(level: Array, recent: Array, lately: Array) -> Array:
    """A return to where a feature stood for hours is no news, even once the recent level has left."""
    return np.where(np.abs(level - lately) < np.abs(level - recent), lately, recent)
