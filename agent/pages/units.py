"""Figures in the unit that ends their feature's name."""

import math
import re
from typing import NamedTuple

from agent.durations import format_duration
from agent.schema import DAY, HOUR, MINUTE

PREFIXES = ("", "k", "M", "G", "T")


class Unit(NamedTuple):
    size: float
    suffix: str

    def text(self, value: float, digits: int = 3) -> str:
        return f"{float(f'{value / self.size:.{digits}g}') + 0.0:g}{self.suffix}"


def unit_of(name: str, value: float) -> Unit:
    """The one that suits a value of this size."""
    size = abs(float(f"{value:.3g}")) if math.isfinite(value) else 0
    if name.endswith("_ratio") and "_per_" not in name:
        return Unit(0.01, "%")
    if name.endswith("_seconds"):
        units = Unit(DAY, " d"), Unit(HOUR, " h"), Unit(MINUTE, " min")
        return next(
            (u for u in units if size >= 2 * u.size), Unit(1, " s") if size >= 1 else Unit(0.001, " ms")
        )
    power = min(int(math.log10(max(size, 1)) // 3), len(PREFIXES) - 1)
    rate = "/s" if name.endswith("_per_second") else ""
    is_bytes = name.removesuffix("_per_second").endswith("_bytes")
    return Unit(1000.0**power, f" {PREFIXES[power]}B{rate}" if is_bytes else PREFIXES[power] + rate)


def amount(value: float | None, name: str = "") -> str:
    if value is None or not math.isfinite(value):
        return "unknown"
    unit = unit_of(name, value)
    return unit.text(round(value / unit.size, 3) * unit.size if unit.suffix else value)


def amounts(low: float, high: float, name: str) -> str:
    """As in 6 to 10 MB/s."""
    first, last, suffix = amount(low, name), amount(high, name), unit_of(name, high).suffix
    if first == last:
        return last
    return f"{first.removesuffix(suffix) if unit_of(name, low).suffix == suffix else first} to {last}"


def usually(lower: float, upper: float, name: str) -> str:
    return (
        f"usually under {amount(upper, name)}"
        if lower == 0 < upper
        else f"usually {amounts(lower, upper, name)}"
    )


def duration(seconds: float) -> str:
    """In its two largest units."""
    grain = HOUR if seconds >= DAY else MINUTE if seconds >= HOUR else 1
    return re.sub(r"(?<=[a-z])(?=[0-9])", " ", format_duration(max(0, round(seconds / grain)) * grain))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
