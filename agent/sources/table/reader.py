"""A table as frames, in the file's order. What is skipped is told, and what would be a guess is refused."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile

import numpy as np

from agent.frame import Array, Frame
from agent.sources.table.cells import decimal_mark
from agent.sources.table.column import CellError, Column
from agent.sources.table.layout import HEAD_LINES, column_names, find_time_columns
from agent.sources.table.lines import MAX_COLUMNS, Lines, Row
from agent.sources.table.options import TableOptions, find_column
from agent.sources.table.tags import (
    METRIC_NAME,
    VALUE_NAME,
    Tags,
    find_host_column,
    holds_text,
    may_name_series,
)
from agent.sources.table.times import TimeError, TimeReader

TITLE_ROWS = 6
MAX_BAD_SHARE = 0.2  # With more rows than this unreadable, the file is misunderstood, not blemished.

Cells = dict[int, Sequence[str]]  # Whole columns, by their place.


class Table:
    """Frames also have a column for each of the `tags`.

    Without a time column, rows come every `step`, or without that a row's time is its number.
    """

    def __init__(
        self, lines: Lines, options: TableOptions, note: Callable[[str], None], step: float | None
    ) -> None:
        self.lines, self.options, self.note, self.step = lines, options, note, step
        self.columns: dict[str, Column] = {}
        self.tags: dict[str, Tags] = {}
        self.rows_read, self.skipped = 0, Counter[str]()
        self._first_skipped: dict[str, int] = {}

        names = column_names(lines.header)
        if options.time_column is None:
            self.time_names = find_time_columns(names, lines.sample[0] if lines.sample else [])
            self.time_names[1:] = [name for name in self.time_names[1:] if not options.ignores(name)]
        else:
            timed = options.time_column.lower() != "none"
            self.time_names = [find_column(options.time_column, names, lines.name)] if timed else []
        heading = lines.heading([names.index(name) for name in self.time_names])
        self.clock = TimeReader(options.timezone, options.time_format, heading, lines.titles)
        self.labels = options.label_columns(
            [name for name in names if name not in self.time_names], lines.name
        )
        self.host_column = next(iter(options.found([options.host_column], names, lines.name)), None)
        self.series_columns = options.found(options.series_columns, names, lines.name)
        self._adopt_header(lines.header_line, lines.header, lines.sample)
        if lines.has_two_header_rows:
            note(f"the header has two rows, which give names such as {[*filter(None, names)][-1]!r}")

    @property
    def is_timed(self) -> bool:
        return bool(self.time_names or self.step)

    def frames(self) -> Iterator[Frame]:
        while (chunk := self.lines.take())[1]:
            first, lines = chunk
            if quick := self._split_quickly(lines):
                yield self._frame(range(first, first + len(lines)), *quick)
            else:
                yield from self._split_carefully(list(self.lines.rows(first, lines)))

    def finish(self) -> list[str]:
        """Tell what was skipped, and give the columns that turned out to hold numbers."""
        for cause, count in self.skipped.items():
            line = self._first_skipped[cause]
            if count > max(3, MAX_BAD_SHARE * (count + self.rows_read)) or not self.rows_read:
                raise self.lines.error(line, f"cannot read {count:,} row(s) {cause}")
            self.note(f"skipped {count:,} row(s) {cause}, the first on line {line}")
        for note in self.clock.notes.values():
            self.note(note)
        return self._numeric_columns() if self.rows_read else []

    def _numeric_columns(self) -> list[str]:
        """An empty column stays, as it does in the live agent, unless all are empty."""
        numeric = []
        for name, column in self.columns.items():
            line, text = column.first_unreadable
            if (
                column.unreadable
                and [name] == self.labels[:1]
                and (column.numbers or self.options.label_column)
            ):
                raise self.lines.error(line, f"{text[:40]!r} in {name!r} is no label; use 0 and 1")
            if column.unreadable and name not in self.tags:  # Those may yet turn out to name the series.
                self.note(column.remark(name))
            if not column.is_text:
                numeric.append(name)
        if empty := [name for name in numeric if not (self.columns[name].numbers or name in self.tags)]:
            self.note(f"no values in {', '.join(empty)}")
        return numeric if set(numeric) - {*empty, *self.labels} else []

    def _adopt_header(self, line: int, header: list[str], sample: Sequence[Sequence[str]]) -> None:
        if len(header) > MAX_COLUMNS:
            raise self.lines.error(line, f"a table may have {MAX_COLUMNS:,} columns at most")
        self.header = names = column_names(header)
        self._time_places = [names.index(name) for name in self.time_names]
        self._places = {
            place: name
            for place, name in enumerate(names)
            if name and name not in self.time_names and not self.options.ignores(name)
        }
        sample = list(takewhile(lambda row: not self._is_header(row), sample))
        cells = {place: [row[place] for row in sample if place < len(row)] for place in range(len(names))}
        marks = {place: decimal_mark(cells[place]) for place in self._places}
        proven = Counter(mark for mark in marks.values() if mark)
        usual = max(proven, key=proven.__getitem__, default=None)
        for place, name in enumerate(names):
            if place in self._places and name not in self.columns:
                mark = self.options.decimal or marks[place] or usual
                self.columns[name] = Column(mark, self.lines.separator == ";", name in self.labels)
                self.columns[name].may_mix = bool(VALUE_NAME.fullmatch(name)) and any(
                    map(METRIC_NAME.fullmatch, names)
                )
            elif not name and place not in self._time_places and "".join(cells[place]).strip():
                self.note(f"skipped column {place + 1}: it has no name")
        self._choose_tags(cells)

    def _choose_tags(self, cells: dict[int, list[str]]) -> None:
        samples: dict[str, Sequence[str]] = {
            name: cells[place] for place, name in self._places.items() if name not in self.labels
        }
        stamps = list(zip(*(cells[place] for place in self._time_places), strict=False))
        times_repeat = len(set(stamps)) < len(stamps)
        if self.is_timed:
            self.host_column = self.host_column or find_host_column(
                {name: sample for name, sample in samples.items() if name not in self.series_columns}
            )
        for name, sample in samples.items():
            is_text, is_chosen = holds_text(sample), name in (self.host_column, *self.series_columns)
            if is_text or is_chosen or may_name_series(name, sample, times_repeat):
                self.tags.setdefault(name, Tags(name, is_text or not "".join(sample).strip()))
        self._tagged = {place: self.tags[name] for place, name in self._places.items() if name in self.tags}

    def _split_quickly(self, lines: list[str]) -> tuple[Array, Cells] | None:
        """Through numpy's C reader, which hands back the cells of the few columns that need more care."""
        text, separator = "".join(lines), self.lines.separator
        if ('"' in text and text.count('"') % 2) or text.isspace():
            return None
        if split := self._load(lines):
            return split
        gap, filled = separator * 2, f"{separator}nan{separator}"
        whole = text.replace(gap, filled).replace(gap, filled).replace(separator + "\n", separator + "nan\n")
        return self._load(whole.split("\n")[:-1]) if whole != text else None

    def _load(self, lines: list[str]) -> tuple[Array, Cells] | None:
        separator = self.lines.separator
        plain = {place for place, name in self._places.items() if self.columns[name].is_plain}
        plain -= self._tagged.keys()
        cells: dict[int, list[str]] = {place: [] for place in range(len(self.header)) if place not in plain}
        keepers: dict[int | str, Callable[[str], float]] = {
            place: partial(_keep, column) for place, column in cells.items()
        }
        try:
            values = np.loadtxt(
                lines, delimiter=separator, quotechar='"', comments=None, converters=keepers, ndmin=2
            )
        except ValueError:
            return None
        holds_header = any(self.header[place] in cells[place] for place in self._time_places)
        if values.shape != (len(lines), len(self.header)) or holds_header or np.isnan(values).all(1).any():
            return None
        return values, dict(cells)

    def _split_carefully(self, rows: list[Row]) -> Iterator[Frame]:
        kept: list[Row] = []
        for after, (line, row) in enumerate(rows, 1):
            width = len(self.header)
            if self._is_header(row):  # Files were joined, or a recording's columns changed.
                yield from self._frame_of_rows(kept)
                kept = []
                self.clock.begin_again([cell for _, title in rows[:after][-TITLE_ROWS:] for cell in title])
                header = self.lines.header if row == self.lines.header_row else row
                self._adopt_header(line, header, [cells for _, cells in rows[after : after + HEAD_LINES]])
            elif (
                self.header[-1].endswith("*") and len(row) > width
            ):  # sadf's total, and then each CPU's part.
                kept.append((line, row[:width]))
            elif "".join(row[width:]).strip() or any(self.header[len(row) :]):
                self._skip(line, f"without the header's {width} cells")
            else:
                kept.append((line, row[:width] + [""] * (width - len(row))))
        yield from self._frame_of_rows(kept)

    def _is_header(self, row: Sequence[str]) -> bool:
        if row == self.lines.header_row:
            return True
        marks = self.time_names if any(self.time_names) else list(filter(None, self.header))
        return marks[-1] in "".join(row) and set(marks + self.time_names) <= set(column_names(row))

    def _frame_of_rows(self, rows: list[Row]) -> Iterator[Frame]:
        if rows:
            lines, cells = zip(*rows, strict=True)
            yield self._frame(
                lines, np.empty((len(rows), len(self.header))), dict(enumerate(zip(*cells, strict=True)))
            )

    def _frame(self, lines: Sequence[int], values: Array, cells: Cells) -> Frame:
        times = self._times(lines, cells)
        if not (timed := ~np.isnan(times)).all():
            for row in np.flatnonzero(~timed).tolist():
                self._skip(
                    lines[row], f"whose {self.time_names[0]!r} is no time that is known (see --time-format)"
                )
            kept = np.flatnonzero(timed).tolist()
            cells = {place: [column[row] for row in kept] for place, column in cells.items()}
            times, values, lines = times[timed], values[timed], [lines[row] for row in kept]
        for place, name in self._places.items():
            try:
                if place in cells:
                    values[:, place] = self.columns[name].read(cells[place], lines)
            except CellError as error:
                raise self.lines.error(
                    lines[error.index], f"{cells[place][error.index]!r} in {name!r} {error}"
                ) from None
        known, nonzero = np.isfinite(values).sum(0).tolist(), (np.abs(values) > 0).sum(0).tolist()
        for place, name in self._places.items():
            self.columns[name].count(known[place], bare=nonzero[place] > 0 and place not in cells)
        self.rows_read += len(times)
        codes = {tags.column: tags.read(cells[place]) for place, tags in self._tagged.items()}
        values = values[:, list(self._places)]
        values = np.column_stack([values, *codes.values()]) if codes else values
        return Frame(times, values, (*self._places.values(), *codes))

    def _times(self, lines: Sequence[int], cells: Cells) -> Array:
        if not self._time_places:
            before = np.arange(len(lines), dtype=float) + self.rows_read
            return before * self.step if self.step else before + 1
        stamps = list(map(" ".join, zip(*(cells[place] for place in self._time_places), strict=True)))
        try:
            return self.clock.read(stamps)
        except TimeError as error:
            raise self.lines.error(lines[error.index], f"{stamps[error.index]!r} {error}") from None

    def _skip(self, line: int, cause: str) -> None:
        self._first_skipped.setdefault(cause, line)
        self.skipped[cause] += 1


def _keep(column: list[str], cell: str) -> float:
    column.append(cell)
    return np.nan
