"""Times as files and people spell them, into Unix seconds."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

import numpy as np

from agent.frame import Array
from agent.schema import DAY
from agent.sources.table import zones
from agent.text import zone_named

UNIX_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
LATEST = 7e9  # In the year 2191; microseconds up to it are exact in a float.
EXCEL_1970 = 25569
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (a wall clock's)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_COMPACT = re.compile(r"(20[0-9]{2})(0[1-9]|1[0-2])([0-3][0-9])(?:([0-2][0-9])([0-5][0-9])([0-5][0-9])?)?")
_SPELLED = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]*)"
    r"([-/. ]) ?(\d{1,2}|[a-z]{3,9})[-/., ] ?(\d{1,4})"
    r"(?:(?:[t _:]|, | @ )(\d{1,2}):(\d\d)(?::(\d\d)([.,]\d{1,9})?)? ?([ap]m)?"
    r" ?(?:z|utc|gmt)?([-+]\d\d(?::?\d\d)?)?(?: utc)?)?",
    re.ASCII,
)
_ZONED = re.compile(rf"(.*:\d\d.*?) ?[ \[(](?![AP]M)({zones.NAME})[\])]?")
_AS_DATE_PRINTS = re.compile(r"(\w{3} \w{3} \d\d?) (.*:.*) (\d{4})")  # Mon Feb 5 07:00:00 EST 2024
GROUPED_UNIX = re.compile(r"1([,.' \xa0\u202f]\d{3}){3,4}")  # As a spreadsheet shows it.
_YEARLESS = re.compile(r"(\d\d?)[-/.](\d\d?)\.? (\d\d:\d\d(?::\d\d)?)")


class TimeError(ValueError):
    """The cell at `index` is a time, but only the user can say which."""

    index = 0


def looks_like_date(text: str) -> bool:
    text = _without_zone(text)[0].lower() if len(text) < 100 else ""
    return bool(_SPELLED.fullmatch(text) or re.match(r"\d{8}t\d{4}", text))


def _without_zone(text: str) -> tuple[str, str]:
    """And the zone's name, if it has one."""
    text = _AS_DATE_PRINTS.sub(r"\1 \3 \2", " ".join(text.split()))
    return (match[1], match[2]) if (match := _ZONED.fullmatch(text)) else (text, "")


class TimeReader:
    """Reads one column, in the file's order.

    A time without a zone is in the one that the `heading` states, else local to `zone`, else to `TZ`.
    One without a year is near a date among the `titles`.
    """

    def __init__(
        self, zone: str | None = None, form: str | None = None, heading: str = "", titles: Sequence[str] = ()
    ) -> None:
        self.form, self._heading, self._titles = form, heading, titles
        self._users_zone = zone_named(zone)
        self.zone: tzinfo | None = self._users_zone
        self.notes: dict[str, str] = {}  # On the choices that were made, by what they are about.
        self._started, self._has_zone, self._previous, self._rising = False, False, math.nan, True
        self._near: datetime | None = None
        self._steady_offset = lru_cache(maxsize=16)(self._offset_all_day)

    def read(self, cells: Sequence[str]) -> Array:
        """NaN for what is no time at all."""
        cells = [cell.strip() for cell in cells]
        if not self._started and any(cells):
            self.form, self._started = self.form or _guess_form(cells, self._heading), True
        try:
            if self.form not in (None, *UNIX_UNITS):
                raise ValueError
            times = self._from_unix(np.array(cells, float))
        except ValueError:
            times = np.array([self._read_at(index, cell) for index, cell in enumerate(cells)])
        return np.where((times >= 0) & (times <= LATEST), times, np.nan)

    def begin_again(self, titles: Sequence[str]) -> None:
        """Another run was appended to the file, perhaps under a date of its own."""
        if self._near and any(map(looks_like_date, titles)):
            self._titles, self._near = titles, None

    def _from_unix(self, numbers: Array) -> Array:
        if self.form in UNIX_UNITS:
            return numbers / UNIX_UNITS[self.form]
        return numbers / 1e3 ** np.searchsorted([1e11, 1e14, 1e17], numbers)

    def _read_at(self, index: int, text: str) -> float:
        try:
            moment = self._moment(text) if len(text) < 100 else math.nan
            if isinstance(moment, datetime):
                moment = moment.timestamp() if moment.tzinfo else self._from_local(moment)
        except (TimeError, zones.ZoneError) as cause:
            error = TimeError(str(cause))
            error.index = index
            raise error from None
        except ValueError, OverflowError, OSError, re.error:
            return math.nan
        if abs(moment - self._previous) > 0:
            self._rising = moment > self._previous
        self._previous = moment
        return moment

    def _moment(self, text: str) -> datetime | float:
        if self.form and "%" in self.form:
            return datetime.strptime(text, self.form)  # noqa: DTZ007 (made local afterwards)
        if self.form == "compact" and (match := _COMPACT.fullmatch(text)):
            return datetime(*map(int, match.groups("0")))  # type: ignore[arg-type]  # noqa: DTZ001
        if GROUPED_UNIX.fullmatch(text):
            text = re.sub(r"\D", "", text)
        if not text.strip("0123456789.,eE+") and text.count(".") < 2:
            number = float(text.replace(",", "."))
            if self.form == "excel":
                return _EPOCH + timedelta(seconds=round((number - EXCEL_1970) * DAY))
            return float(self._from_unix(np.array(number)))
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return self._with_year(*m.groups()) if (m := _YEARLESS.fullmatch(text)) else self._zoned(text)

    def _zoned(self, text: str) -> datetime:
        if text.endswith(" UTC"):  # By far the most usual.
            with suppress(ValueError):
                return datetime.fromisoformat(text[:-4] + "Z")
        text, name = _without_zone(text)
        moment = self._spelled(text.lower())
        if moment.tzinfo or not name:
            return moment
        zone = zones.named(name, moment.year, self._users_zone)
        if str(zone) not in (name, "UTC"):
            self.notes[name] = f"{name} is read as {zone}"
        return moment.replace(tzinfo=zone)

    def _with_year(self, first: str, second: str, clock: str) -> datetime:
        """The day that is nearest to the one before, be it across New Year."""
        if self._near is None:
            if not (dates := list(filter(looks_like_date, self._titles))):
                raise TimeError("has no year, nor is there a date above the header: add one to either")
            self._near = self._zoned(dates[-1])
            self._heading += f" {_without_zone(dates[-1])[1]}"
            if int(first) == self._near.day and int(second) == self._near.month != self._near.day:
                self.form = self.form or "day-first"
            elif int(first) == self._near.month and int(second) == self._near.day != self._near.month:
                self.form = self.form or "month-first"
            self.notes["year"] = f"the times have no year, so they count from the title's {dates[-1]}"
        near, moments = self._near.replace(tzinfo=None), []
        for year in range(near.year - 1, near.year + 2):
            try:
                moments.append(self._spelled(f"{first}/{second}/{year} {clock}"))
            except TimeError:
                raise
            except ValueError:  # Not every year has a 29 February.
                continue
        self._near = min(moments, key=lambda moment: abs(moment - near))
        return self._near

    def _spelled(self, text: str) -> datetime:
        if not (match := _SPELLED.fullmatch(text)):
            raise ValueError(text)
        first, mark, second, third, hour, minute, seconds, fraction, half, offset = match.groups("")
        if first.isdigit() and len(first) == 4:
            year, month, day = first, second, third
        elif mark == "-" and second.isdigit() and len(third) < 4:
            raise TimeError("may have the year first or last: give a --time-format such as '%y-%m-%d %H:%M'")
        elif first.isalpha() or (second.isdigit() and self.form == "month-first"):
            month, day, year = first, second, third
        elif second.isalpha() or mark == "." or self.form == "day-first":
            day, month, year = first, second, third
        else:
            raise TimeError(
                "may have the day or the month first: give --time-format day-first or month-first"
            )
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)
        zone = offset or ("Z" if text.endswith(("z", "utc", "gmt")) else "")
        date = f"{year if len(year) == 4 else '20' + year}-{number:02}-{day:0>2}"
        return datetime.fromisoformat(f"{date}T{hours:02}:{minute:0>2}:{seconds:0>2}{fraction}{zone}")

    def _from_local(self, moment: datetime) -> float:
        if not self._has_zone:
            self._choose_zone(moment.year)
        wall = (moment - _EPOCH).total_seconds()
        if (offset := self._steady_offset(wall // DAY)) is not None:
            return wall - offset
        early, late = (moment.replace(tzinfo=self.zone, fold=fold).timestamp() for fold in (0, 1))
        if early > late:
            raise TimeError(
                "never came here, as the clocks went forward: name the file's zone with --timezone"
            )
        # When the clocks go back an hour comes twice, and only the order of the rows tells which is meant.
        if self._rising:
            return late if early <= self._previous else early
        return early if late >= self._previous else late

    def _choose_zone(self, year: int) -> None:
        if stated := zones.stated_in(self._heading, year, self._users_zone):
            self.zone, self.notes["zone"] = stated, f"times are read in {stated}, as the header says"
        elif not self.zone:
            self.notes["zone"] = (
                "times without a zone are read as this machine's local time; --timezone changes that"
            )
        self._has_zone = True

    def _offset_all_day(self, day: float) -> float | None:
        moments = [datetime.fromtimestamp((day + d) * DAY, UTC).astimezone(self.zone) for d in (-1, 2)]
        before, after = (moment.utcoffset() for moment in moments)
        return before.total_seconds() if before is not None and before == after else None


def _guess_form(cells: Sequence[str], heading: str) -> str | None:
    first = next((cell for cell in cells if any(map(str.isdigit, cell))), "")
    # A Unix time tells its unit by its size, and headings often lie about it. Time since a start cannot.
    if (unit := re.search(r"[\[(_](ms|us|ns)[\])]?( |$)", heading, re.I)) and re.fullmatch(
        r"\d{1,9}([.,]\d+)?", first
    ):
        return unit[1].lower()
    if _COMPACT.fullmatch(first):
        return "compact"
    if re.fullmatch(r"[3-5][0-9]{4}([.,][0-9]+)?", first):
        error = TimeError("may be a spreadsheet's days or plain seconds: give --time-format excel or s")
        error.index = cells.index(first)
        raise error
    for cell in cells:
        if match := re.match(r"([0-9]{1,2})[-/]([0-9]{1,2})[-/ ]", cell):
            day_first, month_first = (int(part) > 12 for part in match.groups())
            if day_first != month_first:
                return "day-first" if day_first else "month-first"
    return None
