"""Durations as Prometheus spells them, such as `90s` or `1h30m`, and as people do, such as `2 hours`."""

import re

from agent.schema import DAY, HOUR, MINUTE, WEEK

_SHORT = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1.0, "ms": 0.001}
_LONG = {"sec": 1.0, "second": 1.0, "min": MINUTE, "minute": MINUTE, "hr": HOUR, "hour": HOUR, "day": DAY}
_UNITS = (
    _SHORT | {"w": WEEK} | {w + s: size for w, size in (_LONG | {"week": WEEK}).items() for s in ("", "s")}
)
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,12})?) ?([a-z]+) ?")


def parse_duration(text: str) -> float:
    """Seconds. Raises ValueError, also for a bare number other than 0, whose unit would be a guess."""
    text = text.strip().lower()
    parts = _PART.findall(text) if len(text) <= 100 and not _PART.sub("", text) else []
    if text != "0" and not (parts and all(unit in _UNITS for _, unit in parts)):
        raise ValueError("not a duration with its unit, such as 30s, 10m, 1h30m or 7d")
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def format_duration(seconds: float) -> str:
    """To the millisecond."""
    left, text = round(seconds * 1000), ""
    for unit, size in _SHORT.items():
        count, left = divmod(left, round(size * 1000))
        text += f"{count}{unit}" if count else ""
    return text or "0s"
