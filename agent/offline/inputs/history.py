"""Samples that can be read again and again, and what the user should know about their times."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress, islice

import numpy as np

from agent.durations import format_duration
from agent.errors import UserError
from agent.frame import Array, Frame, Mask
from agent.offline.inputs.spool import Disorder, Spool
from agent.schema import DAY, HOUR, MINUTE
from agent.text import some_of

STEP_ROWS = 20  # The step comes from the first rows alone, so that later rows change no earlier verdict.
PACE_ROWS = 128
MAX_CLASH_SHARE = 0.4
SPARSE_SHARE = 0.15  # With values on fewer of its rows, a feature has no level for most of the time.


@dataclass(frozen=True)
class History:
    source: str
    spool: Spool
    names: tuple[str, ...]  # Never the labels.
    label: str | None
    timed: bool  # If not, rows are independent, and their times are just their numbers.
    step: float
    counters: tuple[str, ...] = ()  # The columns that were turned into rates.

    def __len__(self) -> int:
        return self.spool.rows

    def frames(self) -> Iterator[Frame]:
        return self.spool.frames(self.names)

    def times(self) -> Array:
        return np.concatenate(list(self.spool.times()))

    def where(self, chosen: Mask) -> History:
        def frames() -> Iterator[Frame]:
            start = 0
            for frame in self.spool.frames(self.names):
                yield frame[chosen[start : start + len(frame)]]
                start += len(frame)

        return replace(self, spool=Spool(frames()), label=None)


def usual_step(times: Iterable[float]) -> float:
    """The median of the first differences, as the round figure that lies within their jitter."""
    gaps = np.diff(list(islice(times, STEP_ROWS + 1)))
    if not len(gaps):
        return 1.0
    median = float(np.sort(gaps)[(len(gaps) - 1) // 2])
    jitter = np.clip(np.sort(np.abs(gaps - median))[len(gaps) * 3 // 4], 0.01 * median, 0.1 * median)
    for unit in (DAY, HOUR, MINUTE, 5, 1, 0.1, 0.01, 0.001):
        if abs((rounded := round(median / unit) * unit) - median) <= jitter:
            return round(float(rounded), 3)
    return median


def review_order(found: Disorder, source: str, note: Callable[[str], None]) -> None:
    if found.clashes > max(3, MAX_CLASH_SHARE * found.given):
        raise UserError(
            f"{source}: {found.clashes:,} of {found.given:,} rows repeat a time with other values. Either "
            "the times have lost their seconds, or several series share a column: name the columns that tell "
            "them apart with --series-column or --host-column"
        )
    if found.backward_steps > 0.75 * found.given:
        note("the rows are newest first, and are read oldest first")
    elif found.backward_steps:
        note(f"the time goes back {found.backward_steps:,} time(s); the rows are read in time order")
    if found.rewound:
        note(f"skipped {found.rewound:,} row(s) that go through a stretch again, as when a clock is set back")
    if found.repeats:
        note(f"skipped {found.repeats:,} row(s) that repeat a time, {found.clashes:,} with other values")


def review_gaps(spool: Spool, names: tuple[str, ...], note: Callable[[str], None]) -> None:
    is_known = ~np.isnan(next(spool.frames(names)).values)
    is_scattered = np.diff(is_known, axis=0).sum(0) > np.maximum(is_known.sum(0), 4)  # Not merely late.
    if sparse := list(compress(names, is_scattered & (is_known.mean(0) < SPARSE_SHARE))):
        note(
            f"too slow for this step to be judged well: {some_of(sparse)}; "
            "judge them apart, with --ignore for the others"
        )


def review_pace(spool: Spool, step: float, note: Callable[[str], None], show: Callable[[float], str]) -> None:
    """Tell of gaps, and of a pace at which durations, which are counted in rows, would be wrong."""
    previous, gap_count, longest, changed = math.nan, 0, (0.0, 0.0), False
    for times in spool.times():
        gaps = np.nan_to_num(np.diff(times, prepend=previous), nan=step)
        previous, gap_count = times[-1], gap_count + int((gaps > 1.5 * step).sum())
        longest = max(longest, (gaps.max(), times[gaps.argmax()]))
        for start in range(0, 0 if changed else len(gaps) - STEP_ROWS, PACE_ROWS):
            window = np.sort(gaps[start : start + PACE_ROWS])
            if changed := not 0.75 < (pace := window[len(window) // 2]) / step < 1.33:
                note(
                    f"from about {show(times[start])} rows come every {format_duration(pace)}, but "
                    f"durations are counted at a step of {format_duration(step)}; choose a stretch with "
                    "--start and --end, or give --step"
                )
                break
    if gap_count:
        note(f"{gap_count:,} gap(s); the longest, {format_duration(longest[0])}, ends {show(longest[1])}")
