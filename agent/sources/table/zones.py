"""The time zones that files name: "EST", "Europe/Berlin", "UTC+2"."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from agent.text import zone_named

_PLACE = r"[A-Z][a-z]+(?:/[\w+-]+){1,2}"
_OFFSET = r"(?:UTC|GMT) ?([-+])(\d\d?)(?::?(\d\d))?"
NAME = rf"{_PLACE}|[A-Z]{{2,5}}"
# Windows' Performance Monitor gives the minutes that lead to UTC.
_PERFMON = re.compile(r"\(PDH-[CT]SV [\d.]+\) \(.*\)\((-?\d{1,3})\)")
_IN_HEADING = re.compile(rf"(?<![^\s\[(_])({_OFFSET}|{_PLACE}|(?i:utc|gmt)|[A-Z]{{1,3}}[KT])(?![^\s\])])")


class ZoneError(ValueError):
    """Only the user can say which zone is meant."""


def stated_in(heading: str, year: int, users: tzinfo | None) -> tzinfo | None:
    """A heading such as "Time (CET)" stands over summer time too, which only the user's zone can tell."""
    if match := _PERFMON.search(heading):
        return timezone(-timedelta(minutes=int(match[1])))
    if not (match := _IN_HEADING.search(heading)):
        return _unknown(heading, users)
    name, sign, hours, minutes = match.groups("")
    if sign:
        return timezone(int(sign + "1") * timedelta(hours=int(hours), minutes=int(minutes or 0)))
    name = name if "/" in name else name.upper()
    if users and name in _abbreviations(users, year):
        return users
    return (
        named(name, year, users)
        if name in _everywhere(year) or name in _places()
        else _unknown(heading, users)
    )


def _unknown(heading: str, users: tzinfo | None) -> tzinfo | None:
    if not users and (match := re.search(r"time zone \[(.+?)\]|[\[(]([A-Z]{1,3}T)[\])]", heading)):
        raise ZoneError(
            f"is in {match[1] or match[2]}, which is no known zone: name the place with --timezone"
        )
    return None


@lru_cache(maxsize=64)
def named(name: str, year: int, users: tzinfo | None) -> tzinfo:
    """The user's zone settles an abbreviation that it uses itself."""
    if name in ("UTC", "GMT"):
        return UTC
    if "/" in name and name in _places() and (place := zone_named(name)):
        return place
    if users and name in (own := _abbreviations(users, year)):
        return timezone(own[name])
    zones = [timezone(offset) for offset in sorted(_everywhere(year).get(name, ()))]
    if len(zones) > 1:
        choices = " or ".join(map(str, zones))
        raise ZoneError(f"is in {name}, which may be {choices}: name the place with --timezone")
    if not zones:
        raise ZoneError(f"is in {name}, which is no known zone: give a --time-format that ends in it")
    return zones[0]


@lru_cache
def _places() -> set[str]:
    from zoneinfo import available_timezones

    return available_timezones()


@lru_cache(maxsize=16)
def _everywhere(year: int) -> dict[str, set[timedelta]]:
    offsets = defaultdict(set)
    for place in _places():
        for name, offset in _abbreviations(zone_named(place), year).items():
            offsets[name].add(offset)
    return dict(offsets)


def _abbreviations(zone: tzinfo | None, year: int) -> dict[str, timedelta]:
    seasons = [datetime(year, month, 15, tzinfo=zone) for month in (1, 7)]
    return {moment.tzname() or "": moment.utcoffset() or timedelta() for moment in seasons}
