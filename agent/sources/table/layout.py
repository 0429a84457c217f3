"""Find the separator, the header and the time column in the first lines of a file."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from agent.sources.table.cells import is_number
from agent.sources.table.times import looks_like_date

SEPARATORS = ";\t,|"  # A tie goes to the earlier, as ";" files hold decimal commas and padding tabs.
HEAD_LINES = 100
_TIME_NAME = re.compile(
    r"[#@_ ]*(time[ _]?stamp|date[ _/]?time|time|date|ts|ds|epoch)( ?[\[(].*[\])])?", re.I
)
_TIME_WORD = re.compile(r"time|date|epoch|unix|clock|^ts?(_|$)|_at$", re.I)


def split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_separator(lines: Sequence[str]) -> str:
    def regular_lines(separator: str) -> int:
        widths = Counter(len(row) for row in split(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=regular_lines)
    return best if regular_lines(best) else ","


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int | None, int]:
    """The places of the header and of the first row of data. Titles and units may surround the header."""
    filled = [place for place, row in enumerate(rows) if "".join(row).strip()]
    holds_data = [_holds_data(rows[place]) for place in filled]
    starts = (n for n in range(len(filled)) if all(holds_data[n : n + 3]))
    start = next(starts, holds_data.index(True) if any(holds_data) else len(filled))

    def likeness(place: int) -> tuple[bool, int, int]:
        names = {cell.strip() for cell in rows[place]} - {""}
        timed = len(names) > 1 and any(map(is_time_name, names))
        return timed, len(names), place if timed else -place

    header = max(filled[:start], key=likeness, default=None)
    if header is None:
        return None, 0
    after = (place for place, data in zip(filled, holds_data, strict=True) if data and place > header)
    return header, next(after, len(rows))


def _holds_data(row: Sequence[str]) -> bool:
    return any(is_number(cell) or looks_like_date(cell) for cell in row) and not (
        row and is_time_name(row[0])
    )


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name.strip()))


def column_names(header: Sequence[str]) -> list[str]:
    """Tidy and distinct, but for the empty ones."""
    seen = Counter[str]()
    names = []
    for cell in header:
        base = name = unicodedata.normalize("NFC", " ".join(cell.replace("\ufeff", "").split()))
        while name and seen[name]:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] += 1
        names.append(name)
    return names


def find_time_columns(names: Sequence[str], row: Sequence[str]) -> list[str]:
    """One column, or a date's and a time of day's, or none. `row` is the first of the data."""
    cells = dict(zip(names, (cell.strip() for cell in row), strict=False))
    named = [name for name in names if is_time_name(name)]
    dated = [name for name, cell in cells.items() if looks_like_date(cell)]
    unix = [name for name, cell in cells.items() if re.fullmatch(r"1[0-9]{9}([0-9]{3})*(\.[0-9]+)?", cell)]
    ranked = [name for name in named if name in dated + unix] + dated
    ranked += [name for name in unix if name == names[0] and _TIME_WORD.search(name)] + named
    ranked += [name for name in unix if _TIME_WORD.search(name)]
    of_day = [name for name, cell in cells.items() if re.match(r"[0-9]{1,2}:[0-9]{2}", cell)]
    if ranked and ranked[0] in dated and ":" not in cells[ranked[0]]:
        return ranked[:1] + of_day[:1]
    return ranked[:1]
