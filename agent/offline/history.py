"""Samples in time order, however they came. They wait in a temporary database, so memory stays constant."""

import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, repeat
from operator import itemgetter

import numpy as np

from agent.config.durations import format_duration
from agent.errors import UserError
from agent.frame import Array, Frame
from agent.schema import DAY, HOUR, MINUTE

MICROSECONDS = 1e6
FRAME_CELLS = 2**16
MAX_FRAME_ROWS = 4096
STEP_ROWS = 20  # The step comes from the first rows alone, so that later rows change no earlier verdict.
PACE_ROWS = 128
MAX_CLASH_SHARE = 0.4


class Spool:
    """Rows by their time. Of rows with the same time, the first is kept."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._database = sqlite3.connect("")  # On disk, and gone when the process ends in any way.
        self._database.execute(
            "CREATE TABLE rows (time INTEGER PRIMARY KEY, layout, cells, clashes DEFAULT 0)"
        )
        self._layouts: dict[tuple[str, ...], int] = {}
        self.given = self.backward_steps = 0
        previous = -math.inf
        try:
            for frame in filter(len, frames):
                self._add(frame)
                self.backward_steps += int((np.diff(frame.times, prepend=previous) < 0).sum())
                self.given, previous = self.given + len(frame), frame.times[-1]
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot hold the rows in a temporary file ({error}); set TMPDIR") from None
        self.rows, self.clashes = self._database.execute(
            "SELECT count(*), total(clashes) FROM rows"
        ).fetchone()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for layout in self._layouts for name in layout))

    def _add(self, frame: Frame) -> None:
        layout = self._layouts.setdefault(frame.names, len(self._layouts))
        times = np.rint(frame.times * MICROSECONDS).astype(np.int64).tolist()
        cells = map(np.ndarray.tobytes, np.where(np.isfinite(frame.values), frame.values, np.nan))
        self._database.executemany(
            "INSERT INTO rows (time, layout, cells) VALUES (?, ?, ?) "
            "ON CONFLICT (time) DO UPDATE SET clashes = clashes + (cells != excluded.cells)",
            zip(times, repeat(layout), cells),
        )

    def times(self) -> Iterator[Array]:
        cursor = self._database.execute("SELECT time FROM rows ORDER BY time")
        while rows := cursor.fetchmany(MAX_FRAME_ROWS):
            yield np.array([time for (time,) in rows]) / MICROSECONDS

    def time_at(self, row: int) -> float:
        query = "SELECT time FROM rows ORDER BY time LIMIT 1 OFFSET ?"
        return float(self._database.execute(query, (row,)).fetchone()[0] / MICROSECONDS)

    def frames(self, names: tuple[str, ...], start: int, rows: int) -> Iterator[Frame]:
        """A column that some rows lack is missing there."""
        layouts = list(self._layouts)
        query = "SELECT time, layout, cells FROM rows ORDER BY time LIMIT ? OFFSET ?"
        cursor = self._database.execute(query, (rows, start))
        while batch := cursor.fetchmany(min(MAX_FRAME_ROWS, 1 + FRAME_CELLS // len(self.names))):
            for layout, group in groupby(batch, itemgetter(1)):
                times, _, cells = zip(*group, strict=True)
                stored = np.frombuffer(b"".join(cells)).reshape(len(times), -1)
                padded = np.column_stack([stored, np.full(len(times), np.nan)])
                places = {name: place for place, name in enumerate(layouts[layout])}
                values = padded.take([places.get(name, -1) for name in names], axis=1)
                yield Frame(np.array(times) / MICROSECONDS, values, names)


@dataclass(frozen=True)
class History:
    """A stretch of a spool, which can be read as often as needed."""

    source: str
    spool: Spool
    names: tuple[str, ...]  # Never the labels.
    label: str | None
    timed: bool  # If not, rows are independent, and their times are just their numbers.
    step: float
    rows: int
    offset: int = 0

    def frames(self) -> Iterator[Frame]:
        return self.spool.frames(self.names, self.offset, self.rows)

    def column(self, name: str) -> Frame:
        frames = list(self.spool.frames((name,), self.offset, self.rows))
        return Frame(
            np.concatenate([f.times for f in frames]), np.concatenate([f.values for f in frames]), (name,)
        )

    def part(self, start: int, stop: int) -> "History":
        return replace(self, offset=self.offset + start, rows=stop - start)

    @property
    def span(self) -> tuple[float, float]:
        return self.spool.time_at(self.offset), self.spool.time_at(self.offset + self.rows - 1)


def usual_step(times: Sequence[float] | Array) -> float:
    """The median of the first differences, as the round figure that lies within their jitter."""
    gaps = np.diff(times[: STEP_ROWS + 1])
    if not len(gaps):
        return 1.0
    median = float(np.sort(gaps)[(len(gaps) - 1) // 2])
    jitter = np.clip(np.sort(np.abs(gaps - median))[len(gaps) * 3 // 4], 0.01 * median, 0.1 * median)
    for unit in (DAY, HOUR, MINUTE, 5, 1, 0.1, 0.01, 0.001):
        if abs((rounded := round(median / unit) * unit) - median) <= jitter:
            return round(float(rounded), 3)
    return median


def review_order(spool: Spool, source: str, note: Callable[[str], None]) -> None:
    if spool.clashes > max(3, MAX_CLASH_SHARE * spool.given):
        raise UserError(
            f"{source}: {spool.clashes:,.0f} of {spool.given:,} rows repeat a time with other values. Either the "
            "times have lost their seconds, or several series share a column: give each series its own"
        )
    if spool.backward_steps > 0.75 * spool.given:
        note("the rows are newest first, and are read oldest first")
    elif spool.backward_steps:
        note(f"the time goes back {spool.backward_steps:,} time(s); the rows are read in time order")
    if repeats := spool.given - spool.rows:
        note(
            f"skipped {repeats:,} row(s) that repeat an earlier row's time, {spool.clashes:,.0f} with other values"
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
                    f"from about {show(times[start])} rows come every {format_duration(pace)}, but durations are "
                    f"counted at a step of {format_duration(step)}; split the input there, or give --step"
                )
                break
    if gap_count:
        note(
            f"{gap_count:,} gap(s) in time; the longest, {format_duration(longest[0])}, ends {show(longest[1])}"
        )
