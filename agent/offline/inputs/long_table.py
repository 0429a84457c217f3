"""A long table, or one in sections, as a wide one: a column for each series and a row for each time."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from agent.durations import format_duration
from agent.errors import UserError
from agent.features.featureset import MAX_FEATURES
from agent.frame import Array, Counts, Frame
from agent.offline.inputs.series_keys import earliest, find_grid, find_keys, series_numbers
from agent.offline.inputs.spool import Disorder, Layout, Spool, joined_spool, with_columns
from agent.sources.table.lines import MAX_COLUMNS
from agent.sources.table.reader import Table
from agent.sources.table.tags import DEVICE_NAME, ID_NAME, MAX_TEXTS, METRIC_NAME
from agent.text import some_of

if TYPE_CHECKING:
    from agent.offline.inputs.joining import Piece

_VALUE_NAME = re.compile(r"_?val(ue)?s?|reading", re.I)


class Section:
    """The rows under one header."""

    def __init__(self, table: Table, layout: Layout, numeric: Sequence[str], spool: Spool) -> None:
        self.table, self.layout, self._spool = table, layout, spool
        self.numeric = [name for name in numeric if name in layout]
        self._has_one_value = sum(bool(_VALUE_NAME.fullmatch(name)) for name in self.numeric) == 1
        self.keys = self._find_keys()
        if self.keys:
            self.numeric = [
                name for name in self.numeric if not (name in self.keys or ID_NAME.fullmatch(name))
            ]

    def series(self) -> Iterator[tuple[Frame, list[tuple[float, ...]], Counts]]:
        """For each block its numbers, the keys of its series, and each row's place among those."""
        for block in self._blocks():
            codes = self._codes(block, self.keys).values
            _, firsts, places = np.unique(series_numbers(codes), return_index=True, return_inverse=True)
            yield with_columns(block, self.numeric), list(map(tuple, codes[firsts].tolist())), places

    def first_times(self) -> list[Array]:
        """Of each series."""
        times, codes = earliest(self._codes(block, self.keys) for block in self._blocks())
        numbers = series_numbers(codes)
        return np.split(times[np.argsort(numbers, kind="stable")], np.bincount(numbers).cumsum()[:-1])

    def names_of(self, key: tuple[float, ...]) -> Layout:
        """As the agent names a device's features: "eth0:rxkB/s"."""
        texts = [self.table.tags[name].text_of(code) for name, code in zip(self.keys, key, strict=True)]
        parts = [
            text if self.table.tags[name].is_text else f"{name} {text}"
            for name, text in zip(self.keys, texts, strict=True)
            if text
        ]

        def name_of(column: str) -> str:
            says_nothing = parts and self._has_one_value and _VALUE_NAME.fullmatch(column)
            return column if column in self.table.labels else ":".join(parts + [column] * (not says_nothing))

        return tuple(map(name_of, self.numeric))

    def _blocks(self) -> Iterator[Frame]:
        return (block for block in self._spool.blocks() if block.names == self.layout)

    def _find_keys(self) -> list[str]:
        table = self.table
        tags = {name: own for name, own in table.tags.items() if own.column in self.layout}
        tags.pop(table.host_column or "", None)
        for name, own in tags.items():
            if own.is_overfull and (name in table.series_columns or self._is_metric(name)):
                raise UserError(
                    f"{table.lines.name}: {name!r} has over {MAX_TEXTS:,} names, or a very long one"
                )
        if table.series_columns:
            keys = [name for name in table.series_columns if name in tags]
        else:
            # Words make better names than numbers.
            names = sorted((n for n in tags if not tags[n].is_overfull), key=lambda n: not tags[n].is_text)
            names = [name for name in names if len(tags[name].codes) > 1 or self._is_metric(name)]
            likely = [
                n for n in names if tags[n].is_text and (self._is_metric(n) or DEVICE_NAME.fullmatch(n))
            ]
            if not names:
                return []
            sample = earliest(self._codes(block, names) for block in self._blocks())
            keys = [names[place] for place in find_keys(*sample, list(map(names.index, likely)))]
        return sorted(keys, key=lambda name: (self._is_metric(name), self.layout.index(name)))

    def _is_metric(self, name: str) -> bool:
        return self._has_one_value and self.table.tags[name].is_text and bool(METRIC_NAME.fullmatch(name))

    def _codes(self, block: Frame, names: Sequence[str]) -> Frame:
        return with_columns(block, [self.table.tags[name].column for name in names])


def widened(
    table: Table, spool: Spool, numeric: Sequence[str], note: Callable[[str], None]
) -> tuple[Spool, Sequence[str]]:
    """In time order, and with the names of its columns of numbers. `spool` has the rows of one host."""
    sections = (
        [Section(table, layout, numeric, spool) for layout in spool.layouts] if table.time_names else []
    )
    keys = list(dict.fromkeys(key for section in sections for key in section.keys))
    for name in table.tags:
        if name not in (*keys, *numeric, table.host_column) and table.columns[name].unreadable:
            note(f"skipped column {name!r}: {table.columns[name].why_skipped}")
    has_sections = _differ_mostly([set(section.numeric) for section in sections])
    if not (keys or has_sections):
        return spool.in_time_order(), numeric
    sections = [section for section in sections if section.numeric]
    layouts = _layouts(table, sections)
    grid = find_grid([times for section in sections for times in section.first_times()])
    numbers = {series: number for number, series in enumerate(layouts)}

    def pieces() -> Iterator["Piece"]:
        for section in sections:
            for frame, series, places in section.series():
                own = np.array([numbers[section, key] for key in series])[places]
                yield grid.snapped(frame.times) if grid else frame.times, own, frame.values

    wide = joined_spool(pieces(), list(layouts.values()), Disorder(spool.rows), table.labels)
    names = [name for layout in wide.layouts for name in layout if not table.options.ignores(name)]
    if has_sections:
        note(f"its {len(sections)} sections are joined by their times")
    if keys:
        note(f"a long table, with a series for each {' and '.join(map(repr, keys))}: {some_of(names)}")
    if grid:
        note(f"the series' times differ, so those within each {format_duration(grid.step)} make one row")
    return wide, names


def _differ_mostly(headers: list[set[str]]) -> bool:
    """A recording's header comes again when a few of its columns change, and a section's has others."""
    return any(2 * len(later - headers[0]) > len(later) for later in headers)


def _layouts(table: Table, sections: list[Section]) -> dict[tuple[Section, tuple[float, ...]], Layout]:
    layouts: dict[tuple[Section, tuple[float, ...]], Layout] = {}
    names = set[str]()
    for section in sections:
        for _, keys, _ in section.series():
            for key in keys:
                if (section, key) not in layouts:
                    layouts[section, key] = section.names_of(key)
                    names.update(layouts[section, key])
            if len(names) > MAX_COLUMNS:
                raise UserError(
                    f"{table.lines.name}: its series make over {MAX_COLUMNS:,} columns, and {MAX_FEATURES:,} "
                    "can be judged; export fewer, or if they are of many hosts give --host-column"
                )
    return layouts
