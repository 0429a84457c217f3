"""Numbers as spreadsheets and Grafana write them: "1.234,5", "1.27 GiB", "7.71 kb/s", "0.3%"."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Literal

from agent.schema import DAY, HOUR, MINUTE, WEEK

Mark = Literal["point", "comma"]
MAX_CELL_LENGTH = 400  # Room for any float written out in full.
ENOUGH_PROOFS = 15  # Of a decimal mark.
MISSING = {"", "-", "--", "?", "n/a", "#n/a", "na", "nan", "nil", "no data", "none", "null", "undefined"}

_DECIMAL = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18}
_BINARY = {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}
_SMALL = {"m": 1e-3, "μ": 1e-6, "u": 1e-6, "n": 1e-9}
_SPANS = {"sec": 1.0, "min": MINUTE, "hour": HOUR, "day": DAY, "week": WEEK, "year": 365 * DAY}
_RATES = ("ops/s", "req/s", "rd/s", "wr/s", "io/s", "c/s", "ops/m", "req/m", "rpm", "iops", "ops", "/s")


def _units() -> dict[str, tuple[float, str]]:
    """Each spelling's size, and the base unit that it counts."""
    units = {"%": (0.01, "%"), "°C": (1.0, "°C"), "°F": (1.0, "°F"), "h": (HOUR, "s"), "d": (DAY, "s")}
    units |= {word: (size, "") for word, size in {"Mil": 1e6, "Bil": 1e9, "Tri": 1e12, "": 1.0}.items()}
    units |= {prefix: (_DECIMAL[prefix], "") for prefix in "kKMGT"}
    units |= {word + plural: (size, "s") for word, size in _SPANS.items() for plural in ("", "s")}
    units |= {prefix + "s": (size, "s") for prefix, size in (_SMALL | {"": 1.0}).items()}
    sizes = {"B": "B", "b": "b", "bit": "b", "B/s": "B/s", "Bps": "B/s", "b/s": "b/s", "bps": "b/s"}
    for prefix, size in (_DECIMAL | _BINARY | _SMALL).items():
        bases = sizes | {"bit/s": "b/s"} | {base: base for base in ("p/s", "Hz", "W", "V", "A")}
        units |= {prefix + spelling: (size, base) for spelling, base in bases.items()}
    # Grafana writes counts as "1.2K req/s", where B is a billion.
    for prefix, size in (_DECIMAL | {"B": 1e9}).items():
        units |= {f"{prefix} {rate}".strip(): (size, rate) for rate in _RATES}
    return units


UNITS = _units()
_CELL = re.compile(r"([-+]?)([0-9.,](?:[0-9.,' ]*[0-9.])?)([eE][-+]?[0-9]{1,3})? ?(.*)")
_DIGITS: dict[Mark, re.Pattern[str]] = {
    "point": re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:[,' ][0-9]{3})+)(?:\.[0-9]*)?"),
    "comma": re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:[.' ][0-9]{3})+)(?:,[0-9]*)?"),
}
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_PLAIN: dict[Mark, dict[int, int | None]] = {
    "point": str.maketrans("", "", ",' "),
    "comma": str.maketrans(",", ".", ".' "),
}


@lru_cache(maxsize=4096)
def _readings(text: str) -> tuple[dict[Mark, float], str]:
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if text.lower() in MISSING or text.lower().lstrip("+-") in ("inf", "infinity", "∞", "nan"):
        return {"point": math.nan}, ""
    if not (match := _CELL.fullmatch(text)) or match[4] not in UNITS or not match[2].strip(".,"):
        return {}, ""
    sign, digits, exponent, spelling = match.groups("")
    size, unit = UNITS[spelling]
    marks = [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits)]
    return {mark: float(sign + digits.translate(_PLAIN[mark]) + exponent) * size for mark in marks}, unit


def readings(text: str) -> tuple[dict[Mark, float], str]:
    """What a cell means under each decimal mark that fits it, in base units, and that unit.

    Text has no reading, and a missing value reads as NaN.
    """
    return _readings(text) if len(text) <= MAX_CELL_LENGTH else ({}, "")


def is_number(text: str) -> bool:
    return any(map(math.isfinite, readings(text)[0].values()))


def decimal_mark(cells: Iterable[str]) -> Mark | None:
    """The mark that most of the first cells prove, as "0,5" does and "1,234" does not."""
    marked = (cell for cell in cells if ("." in cell or "," in cell) and not _EITHER_WAY.fullmatch(cell))
    fits = (marks for marks, _ in map(readings, marked) if len(marks) == 1)
    proofs = Counter(mark for marks in islice(fits, ENOUGH_PROOFS) for mark in marks)
    return proofs.most_common(1)[0][0] if proofs else None
