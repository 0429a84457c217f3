"""Which rows name the columns, and what else they say. Titles and units may surround the names."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from agent.sources.table.cells import is_number
from agent.sources.table.layout import is_time_name
from agent.sources.table.tags import HOST_WORDS
from agent.sources.table.times import looks_like_date

TERSE = 4  # Characters, as in "usr" and "writ".

Cells = Sequence[str]


class Header(NamedTuple):
    place: int
    first_of_data: int
    names: list[str]
    is_of_two_rows: bool


def find_header(rows: Sequence[Cells]) -> Header | None:
    filled = [place for place, row in enumerate(rows) if "".join(row).strip()]
    holds_data = [_holds_data(rows[place]) for place in filled]
    starts = (n for n in range(len(filled)) if all(holds_data[n : n + 3]))
    start = next(starts, holds_data.index(True) if any(holds_data) else len(filled))

    def likeness(place: int) -> tuple[bool, int, bool, int]:
        names = {cell.strip() for cell in rows[place]} - {""}
        is_timed = len(names) > 1 and any(map(is_time_name, names))
        says_so = _says_it_has_names(rows[place])
        return is_timed, len(names), says_so, place if is_timed or says_so else -place

    if (header := max(filled[:start], key=likeness, default=None)) is None:
        return None
    words = {place for place, data in zip(filled, holds_data, strict=True) if not data}
    first = next((place for place in filled if place > header and place not in words), len(rows))
    uppers = [header] + [header - 1] * _needs_groups(rows[header])
    for upper in () if _says_it_has_names(rows[header]) else uppers:
        if {upper, upper + 1} <= words and (names := _under_groups(rows[upper], rows[upper + 1])):
            return Header(header, first, names, True)
    return Header(header, first, list(rows[header]), False)


def _says_it_has_names(row: Cells) -> bool:
    """In some headers each row's first cell says what the row holds."""
    return bool(re.fullmatch(r"(full )?(label|name)", row[0].strip(), re.I))


def _needs_groups(row: Cells) -> bool:
    """Names that speak for themselves stay as they are."""
    names = [name for name in map(str.strip, row) if name and not is_time_name(name)]
    return len(set(names)) < len(names) or all(len(name) <= TERSE for name in names)


def _keeps_its_name(name: str) -> bool:
    return is_time_name(name) or name.lower() in HOST_WORDS


def _holds_data(row: Cells) -> bool:
    return any(is_number(cell) or looks_like_date(cell) for cell in row) and not (
        row and is_time_name(row[0])
    )


def _under_groups(upper: Cells, lower: Cells) -> list[str] | None:
    """A group's name stands over each of its columns, or only over the first, as merged cells are saved."""
    cells = [(above.strip(), below.strip()) for above, below in zip_longest(upper, lower, fillvalue="")]
    groups: list[str] = []
    for above, _ in cells:
        groups.append(above or "".join(groups[-1:]))
    pairs = [(group, below) for group, (_, below) in zip(groups, cells, strict=True)]
    named = [pair for pair in pairs if pair[1] and not any(map(is_time_name, pair))]
    # Over distinct names, one spanning cell is only a title's last. A row of units repeats within a group.
    spanning = {left[0] for left, right in pairwise(named) if left[0] == right[0] != ""}
    spans = len(spanning) > (len({below for _, below in named}) == len(named))
    is_title = len({group for group, _ in named if group}) < 2 or any(group.endswith(":") for group in groups)
    if is_title or not spans or len(set(named)) < len(named):
        return None
    return [
        next(filter(_keeps_its_name, (below, above)), " ".join([group, below]) if below else above)
        for group, (above, below) in zip(groups, cells, strict=True)
    ]
