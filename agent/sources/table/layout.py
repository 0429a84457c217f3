"""Find the separator and the time column in the first lines of a file."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from agent.sources.table.times import GROUPED_UNIX, looks_like_date
from agent.sources.table.zones import NAME as ZONE_NAME

SEPARATORS = ";\t,|"  # A tie goes to the earlier, as ";" files hold decimal commas and padding tabs.
HEAD_LINES = 100
_TIME_NAME = re.compile(
    r"[#@_ ]*(time[ _]?stamp|date[ _/]?time|time|date|ts|ds|epoch)( ?[\[(].*[\])])?", re.I
)
_UNIX = re.compile(r"1[0-9]{9}([0-9]{3})*(\.[0-9]+)?")
_ZONE_COLUMN, _ZONE = re.compile(r"time[ _]?zone|tz", re.I), re.compile(rf"{ZONE_NAME}|[-+]\d\d:?\d\d")
_WITHOUT_ZONE = re.compile(r"(^|[ T])\d\d?:[\d:.,]+( ?[ap]m)?$", re.I)
_TIME_WORD = re.compile(r"time|date|epoch|unix|clock|^ts?(_|$)|_at$", re.I)


def split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_separator(lines: Sequence[str]) -> str:
    def regular_lines(separator: str) -> int:
        widths = Counter(len(row) for row in split(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=regular_lines)
    return best if regular_lines(best) else ","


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
    """None, or one and perhaps those of the time of day and the zone. `row` is the first of the data."""
    cells = dict(zip(names, (cell.strip() for cell in row), strict=False))
    named = [name for name in names if is_time_name(name)]
    dated = [name for name, cell in cells.items() if looks_like_date(cell)]
    unix = [name for name, cell in cells.items() if _UNIX.fullmatch(cell) or GROUPED_UNIX.fullmatch(cell)]
    ranked = [name for name in named if name in dated + unix] + dated
    ranked += [name for name in unix if name == names[0] and _TIME_WORD.search(name)] + named
    ranked += [name for name in unix if _TIME_WORD.search(name)]
    of_day = [name for name, cell in cells.items() if re.match(r"[0-9]{1,2}:[0-9]{2}", cell)]
    if not (ranked and ranked[0] in dated):
        return ranked[:1]
    found = ranked[:1] + (of_day[:1] if ":" not in cells[ranked[0]] else [])
    zones = [name for name, cell in cells.items() if _ZONE_COLUMN.fullmatch(name) and _ZONE.fullmatch(cell)]
    return found + (zones[:1] if _WITHOUT_ZONE.search(cells[found[-1]]) else [])
