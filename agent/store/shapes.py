"""Whether what was read from JSON has the types that its classes declare."""

import math
from dataclasses import is_dataclass
from typing import Any, Literal, get_args, get_origin, get_type_hints

from agent.incidents.incident import Incident


def incidents_from(documents: list[dict[str, Any]]) -> tuple[Incident, ...]:
    incidents = tuple(map(Incident.from_json, documents))
    if not is_a(incidents, tuple[Incident, ...]):
        raise ValueError("an incident is malformed")
    return incidents


def is_a(value: Any, hint: Any) -> bool:
    choices = get_args(hint)
    if is_dataclass(hint):
        return all(is_a(getattr(value, name), part) for name, part in get_type_hints(hint).items())
    if get_origin(hint) is tuple:
        return all(is_a(item, choices[0]) for item in value)
    if get_origin(hint) is Literal:
        return value in choices
    if choices:
        return any(is_a(value, choice) for choice in choices)
    return isinstance(value, int | float) and math.isfinite(value) if hint is float else type(value) is hint
