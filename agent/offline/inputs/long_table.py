"""A long table, or one in sections, as a wide one: a column for each series and a row for each time."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from agent.durations import format_duration
from agent.errors import UserError
from agent.features.featureset import MAX_FEATURES
from agent.offline.inputs.section import Key, Section
from agent.offline.inputs.series_keys import find_grid
from agent.offline.inputs.spool import Disorder, Layout, Spool, joined_spool
from agent.sources.table.lines import MAX_COLUMNS
from agent.sources.table.reader import Table
from agent.text import some_of

if TYPE_CHECKING:
    from agent.offline.inputs.joining import Piece

Note = Callable[[str], None]


def widened(table: Table, spool: Spool, numeric: Sequence[str], note: Note) -> tuple[Spool, Sequence[str]]:
    """In time order, and with the names of its columns of numbers. `spool` has the rows of one host."""
    sections = [Section(table, layout, numeric, spool) for layout in spool.layouts if table.time_names]
    keys = list(dict.fromkeys(key for section in sections for key in section.keys))
    for name, tags in table.tags.items():
        if name not in (*keys, table.host_column) and table.columns[name].unreadable:
            may_be_key = name not in numeric and 1 < len(tags.codes) <= MAX_FEATURES
            note(table.columns[name].remark(name) + "; if it names series, give --series-column" * may_be_key)
    has_sections = any(section.differs_mostly_from(sections[0]) for section in sections)
    if not (numeric and (keys or has_sections)):
        return spool.in_time_order(), numeric
    if has_sections:
        note(f"its {len(sections)} sections are joined by their times")
    if skipped := list(dict.fromkeys(name for section in sections for name in section.bookkeeping)):
        note(f"skipped as the export's own bookkeeping: {some_of(skipped)}")
    wide = _joined(table, sections, spool.rows, note)
    names = [name for layout in wide.layouts for name in layout if not table.options.ignores(name)]
    if keys:
        note(f"a long table, with a series for each {' and '.join(map(repr, keys))}: {some_of(names)}")
    return wide, names


def _joined(table: Table, sections: list[Section], rows: int, note: Note) -> Spool:
    layouts = {
        series: names
        for series, names in _layouts(table, sections).items()
        if not all(name in table.labels or table.options.ignores(name) for name in names)
    }
    if not layouts:
        raise UserError(f"{table.lines.name}: no column holds numbers to judge")
    numbers = {series: number for number, series in enumerate(layouts)}
    firsts = [
        times for each in sections for key, times in each.first_times().items() if (each, key) in numbers
    ]
    if grid := find_grid(firsts):
        note(f"the series' times differ, so those within each {format_duration(grid.step)} make one row")

    def pieces() -> Iterator[Piece]:
        for section in sections:
            for frame, keys, places in section.series():
                own = np.array([numbers.get((section, key), -1) for key in keys])[places]
                kept = frame[own >= 0]
                yield grid.snapped(kept.times) if grid else kept.times, own[own >= 0], kept.values

    return joined_spool(pieces(), list(layouts.values()), Disorder(rows), table.labels)


def _layouts(table: Table, sections: list[Section]) -> dict[tuple[Section, Key], Layout]:
    layouts: dict[tuple[Section, Key], Layout] = {}
    owners: dict[str, Section] = {}

    def distinct(name: str, section: Section) -> str:
        """Unlike sections may use one name for different things."""
        own, number = name, 1
        while name not in table.labels and section.differs_mostly_from(owners.setdefault(own, section)):
            number += 1
            own = f"{name} ({number})"
        return own

    for section in sections:
        for _, keys, _ in section.series():
            for key in keys:
                if (section, key) not in layouts:
                    layouts[section, key] = tuple(distinct(name, section) for name in section.names_of(key))
            if len(owners) > MAX_COLUMNS:
                raise UserError(
                    f"{table.lines.name}: its series make over {MAX_COLUMNS:,} columns, and {MAX_FEATURES:,} "
                    "can be judged; export fewer, or if they are of many hosts give --host-column"
                )
    return layouts
