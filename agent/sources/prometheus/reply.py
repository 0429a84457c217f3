"""A reply of Prometheus's query API, live or saved."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from agent.errors import UserError
from agent.frame import Array

PAGE_POINTS = 10_000  # Prometheus refuses more than 11,000 for a series.


@dataclass(frozen=True, slots=True)
class Series:
    """A gap is an absent point. "NaN" and "+Inf" both become NaN. An instant query gives one point."""

    labels: Mapping[str, str]
    times: Array
    values: Array


@dataclass(frozen=True, slots=True)
class Reply:
    series: list[Series]
    warnings: list[str]


class RefusalError(UserError):
    """Prometheus itself said no."""


def parse_reply(text: str | bytes | bytearray, source: str) -> Reply:
    try:
        # The hook packs each series as soon as it is parsed, so the points never all exist as Python objects.
        reply = json.loads(text, object_hook=_pack)
        if reply["status"] != "success":
            raise RefusalError(f"{source}: Prometheus says: {str(reply.get('error', reply['status']))[:500]}")
        kind, result = reply["data"]["resultType"], reply["data"]["result"] or []
        series = [_series({}, [result])] if kind == "scalar" else list(result)
        if not all(isinstance(one, Series) for one in series):
            raise UserError(
                f"{source}: the result is not made of numbers, as with a string or a native histogram"
            )
        notes = [*(reply.get("warnings") or ()), *(reply.get("infos") or ())]
        return Reply(series, [str(note)[:500] for note in notes[:20]])
    except json.JSONDecodeError as error:
        raise UserError(f"{source}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise UserError(f"{source}: nested too deeply for a reply from Prometheus") from None
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise UserError(f"{source}: not a reply from Prometheus's query API") from None


def _pack(fields: dict[str, Any]) -> Any:
    points = fields.get("values", [fields["value"]] if "value" in fields else None)
    is_series = isinstance(fields.get("metric"), dict) and isinstance(points, list)
    return _series(fields["metric"], points) if is_series else fields


def _series(labels: dict[str, Any], points: Any) -> Series:
    times, values = np.array(points, float).reshape(len(points), 2).T
    if not ((times >= 0) & (times < 7e9)).all():
        raise ValueError("a time is out of range")
    text = {name: str(value).encode(errors="replace").decode() for name, value in labels.items()}
    return Series(text, times, np.where(np.isfinite(values), values, np.nan))
