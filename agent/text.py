"""Names, figures, times and tables as text for a terminal or a log."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, tzinfo

BLOCKS = " ▁▂▃▄▅▆▇█"  # For a chart in a line.


def printable(text: str) -> str:
    """Control characters become escapes, so that a name can neither start a line nor move the cursor."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def as_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return ("'" if text.startswith(("=", "+", "-", "@")) else "") + printable(text)


def some_of(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def without_port(instance: str) -> str:
    return re.sub(r":[0-9]+$", "", instance)


def figure(value: float) -> str:
    """Three significant digits, with an SI prefix from a thousand up."""
    rounded = float(f"{value:.3g}")
    for prefix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if size <= abs(rounded) < 1000 * size:
            return f"{rounded / size:g}{prefix}"
    return f"{rounded + 0.0:g}"


def in_bytes(count: float) -> str:
    """As in 410 MB."""
    number = figure(round(count))
    return f"{number[:-1]} {number[-1]}B" if number[-1].isalpha() else f"{number} B"


def zone_named(name: str | None) -> tzinfo | None:
    """None stands for the system's, which needs none of zoneinfo's megabyte."""
    if name is None:
        return None
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def local(seconds: float, zone: str | None = None) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).astimezone(zone_named(zone))


def local_time(seconds: float, zone: str | None = None) -> str:
    return local(seconds, zone).strftime("%Y-%m-%d %H:%M:%S")


def zoned_time(seconds: float, zone: str | None = None) -> str:
    return local(seconds, zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def aligned(rows: Sequence[Sequence[str]], justify: Callable[[str, int], str] = str.ljust) -> list[str]:
    """A line for each row. The first column goes to the left, and the others as `justify` says."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(justify, row[1:], widths[1:], strict=True)]).rstrip()
        for row in rows
    ]
