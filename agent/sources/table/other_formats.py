"""Why a file is no delimited table, and the way out."""

import re
from collections.abc import Sequence

from agent.sources.table.cells import is_number
from agent.sources.table.layout import SEPARATORS
from agent.sources.table.times import looks_like_date

_BY_START = {
    r"AAA,progname": "an nmon recording, with lines of many kinds; export CSV with a time column from it",
    r"(?i)\s*<([!?]|html|table)": "HTML or XML; export the data as CSV",
    r"# (HELP|TYPE) ": "one scrape of metrics, with no history; give the URL of the Prometheus that keeps it",
}
_SPACED = (
    "its columns are set apart by spaces, as sar, vmstat and collectl print them; "
    "export CSV with dates, as `sadf -d` and `collectl -P --sep ,` do, or convert it in a spreadsheet"
)


def other_format(head: Sequence[str], has_columns: bool) -> str | None:
    """`has_columns` tells of a header with a separator in it."""
    for start, kind in _BY_START.items():
        if head and re.match(start, head[0]):
            return f"it is {kind}"
    lines = [line for line in head if line.strip()]
    return _SPACED if not has_columns and 2 * sum(map(_is_spaced, lines)) > len(lines) else None


def _is_spaced(line: str) -> bool:
    """Spaces may also be within a date, or group a number's digits."""
    first, words = re.split(f"[{SEPARATORS}]", line)[0].strip('" \n'), line.split()
    return any(map(is_number, words)) and not (is_number(first) or looks_like_date(first))
