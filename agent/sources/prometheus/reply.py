"""A reply of Prometheus's query API, live or saved."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from agent.errors import UserError
from agent.frame import Array
from agent.sources.bounded_json import MAX_ITEMS, TooManyItemsError, load_json

PAGE_POINTS = 10_000  # Prometheus refuses more than 11,000 for a series.
MAX_SERIES = 25_000  # More than a fleet may have hosts.
MAX_POINTS = 8_000_000  # More than 128 MiB can hold, with times of this century.
MAX_BYTES_BESIDES_POINTS = 32 * 2**20
MAX_LABELS = 1000
MAX_REMARKS = 20
SLICE_BYTES = 2**16
_POINTS_START = re.compile(rb'"values"\s*+:\s*+\[\s*+(?=\[)')
_POINTS_END = re.compile(rb"\]\s*+\]")


@dataclass(frozen=True, slots=True)
class Series:
    """A gap is an absent point. "NaN" and "+Inf" both become NaN. An instant query gives one point."""

    labels: Mapping[str, str]
    times: Array
    values: Array


@dataclass(frozen=True, slots=True)
class Reply:
    series: list[Series]
    warnings: list[str]  # With any of these, data may be missing.
    hints: list[str]
    names: list[str]  # The values of a label, if those were asked for.

    def require_whole(self) -> None:
        if self.warnings:
            raise UserError(f"the answer may be partial: {self.warnings[0]}")


class RefusalError(UserError):
    """Prometheus itself said no."""


class _PastLimitError(Exception):
    pass


def parse_reply(data: bytes | bytearray, source: str) -> Reply:
    """Whatever `data` holds, the time and the memory that this takes are bounded."""
    try:
        reply = _Parser(data).parse()
        if reply["status"] != "success":
            raise RefusalError(f"{source}: Prometheus says: {str(reply.get('error', reply['status']))[:500]}")
        if isinstance(names := reply.get("data") or [], list):
            return Reply([], *_remarks(reply), [_as_text(name) for name in names])
        kind, result = reply["data"]["resultType"], reply["data"]["result"] or []
        series = [_series({}, _table([result]))] if kind == "scalar" else list(result)
        if not all(isinstance(one, Series) for one in series):
            raise UserError(
                f"{source}: the result is not made of numbers, as with a string or a native histogram"
            )
        return Reply(series, *_remarks(reply), [])
    except json.JSONDecodeError as error:
        raise UserError(f"{source}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise UserError(f"{source}: nested too deeply for a reply from Prometheus") from None
    except _PastLimitError as error:
        raise UserError(f"{source}: a reply may have {error} at most; ask for less") from None
    except TooManyItemsError:
        raise UserError(
            f"{source}: a reply may have {MAX_ITEMS:,} items at most, besides its points"
        ) from None
    except AttributeError, LookupError, OverflowError, TypeError, ValueError:
        raise UserError(f"{source}: not a reply from Prometheus's query API") from None


def _remarks(reply: dict[str, Any]) -> tuple[list[str], list[str]]:
    warnings = ["the server marks its answer as partial"] if reply.get("isPartial") else []
    hints = [str(info)[:500] for info in reply.get("infos") or ()]
    for warning in map(str, reply.get("warnings") or ()):
        # Those of PromQL are about the query, as on a counter without _total.
        (hints if warning.startswith("PromQL ") else warnings).append(warning[:500])
    return warnings[:MAX_REMARKS], hints[:MAX_REMARKS]


class _Parser:
    """Points are nearly all of a real reply. They are cut out and packed a slice at a time, so they never all
    exist as Python objects, and what is left can be held to far tighter limits."""

    def __init__(self, data: bytes | bytearray) -> None:
        self._data, self._points, self._series = data, 0, 0
        self._tables: dict[int, Array] = {}

    def parse(self) -> Any:
        rest, place = bytearray(), 0
        while True:
            found = _POINTS_START.search(self._data, place)
            stop = found.start() if found else len(self._data)
            if len(rest) + stop - place > MAX_BYTES_BESIDES_POINTS:
                raise _PastLimitError(f"{MAX_BYTES_BESIDES_POINTS >> 20} MiB besides its points")
            rest += memoryview(self._data)[place:stop]
            if not found:
                return load_json(rest, object_hook=self._pack)
            _check_series(number := len(self._tables) + 1)
            self._tables[number], place = self._cut_points(found.end())
            # The line breaks stay, so that an error names the right line.
            rest += b'"values":%d' % number + b"\n" * self._data.count(b"\n", stop, place)

    def _cut_points(self, start: int) -> tuple[Array, int]:
        """The list whose first point is at `start`, and where it ends."""
        data, tables = self._data, []
        while not (end := _POINTS_END.search(data, start, start + SLICE_BYTES)):
            if (stop := data.rfind(b"[", start + 1, start + SLICE_BYTES)) < 0:
                raise self._invalid("a list of points does not end", start)
            tables.append(self._slice(start, stop))
            start = stop
        return np.concatenate([*tables, self._slice(start, end.start() + 1)]), end.end()

    def _slice(self, start: int, stop: int) -> Array:
        points = self._data[start:stop].rstrip().removesuffix(b",")
        try:
            table = _plain_table(points)
            table = _table(json.loads(b"[" + points + b"]")) if table is None else table
        except json.JSONDecodeError as error:
            raise self._invalid(error.msg, start + error.pos - 1) from None
        times = np.sort(table[:, 0])
        if 2 * np.count_nonzero(times[1:] == times[:-1]) > len(times):
            raise ValueError("most points repeat a time")
        self._points += len(table)
        if self._points > MAX_POINTS:
            raise _PastLimitError(f"{MAX_POINTS:,} points")
        return table

    def _invalid(self, cause: str, place: int) -> json.JSONDecodeError:
        error = json.JSONDecodeError(cause, "", 0)
        error.lineno += self._data.count(b"\n", 0, place)
        return error

    def _pack(self, fields: dict[str, Any]) -> Any:
        points = fields.get("values", [fields["value"]] if "value" in fields else None)
        if not (isinstance(fields.get("metric"), dict) and isinstance(points, list | int)):
            return fields
        self._series += 1
        _check_series(self._series)
        return _series(
            fields["metric"], self._tables.pop(points) if isinstance(points, int) else _table(points)
        )


def _check_series(count: int) -> None:
    if count > MAX_SERIES:
        raise _PastLimitError(f"{MAX_SERIES:,} series")


def _plain_table(points: bytes | bytearray) -> Array | None:
    """Of finite numbers, as servers write them. This is four times as fast as `_table`."""
    import orjson  # Only for a range of time.

    marks = points.translate(None, b"0123456789.eE+-")
    if marks + b"," != b'[,""],' * (len(marks) // 6 + 1):
        return None
    try:
        return np.array(orjson.loads(b"[" + points.translate(None, b'[]"') + b"]"), float).reshape(-1, 2)
    except ValueError:
        return None


def _table(points: list[Any]) -> Array:
    """A row of time and value for each point."""
    if not (set(map(type, points)) <= {list} and set(map(len, points)) <= {2}):
        raise ValueError("a point is not a pair")
    return np.fromiter(chain.from_iterable(points), float, 2 * len(points)).reshape(-1, 2)


def _series(labels: dict[str, Any], table: Array) -> Series:
    if len(labels) > MAX_LABELS:
        raise _PastLimitError(f"{MAX_LABELS:,} labels on a series")
    times, values = table[:, 0], table[:, 1]
    if np.count_nonzero((times >= 0) & (times < 7e9)) < len(times):
        raise ValueError("a time is out of range")
    values[np.isinf(values)] = np.nan
    return Series({name: _as_text(value) for name, value in labels.items()}, times, values)


def _as_text(value: object) -> str:
    return str(value).encode(errors="replace").decode()
