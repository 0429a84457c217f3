"""Settings as YAML that the reader accepts. Secrets are masked."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import yaml

from agent.config.scalars import unwrap
from agent.durations import format_duration
from agent.features.settings import FeatureSettings
from agent.schema import Hidden, InSeconds
from agent.text import aligned, printable


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Between double quotes, YAML reads the escapes of `printable` back."""
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


def dump(settings: object, unless_as_in: object = None) -> str:
    """All keys, or only those that differ from the settings `unless_as_in`."""
    plain = _plain(settings, type(settings), unless_as_in)
    text = yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    return "\n".join(map(printable, text.split("\n")))


def feature_table(features: Mapping[str, FeatureSettings]) -> str:
    """As a YAML comment, so that it can follow a dump."""
    rows = [["feature", "mode", "direction", "min_deviation", "relative", "transform", "harm"]]
    for name, feature in features.items():
        detail = {"log": f"log(x + {feature.offset:g})", "power": f"x ** {feature.power:g}"}
        limits = f"{feature.min_deviation:g}", f"{feature.min_relative_deviation:g}"
        transform = detail.get(str(feature.transform), str(feature.transform))
        rows.append(
            [printable(name), str(feature.mode), str(feature.direction), *limits, transform, _harm(feature)]
        )
    return "\n".join(f"# {line}" for line in aligned(rows))


def _harm(feature: FeatureSettings) -> str:
    limits = {
        "ceiling": feature.ceiling,
        "warning": feature.warning_above,
        "critical": feature.critical_above,
    }
    given = [f"{name} {limit:g}" for name, limit in limits.items() if limit is not None]
    return ", ".join([feature.harm_kind, *given]) if feature.harm_kind else "-"


def _plain(value: Any, hint: Any, usual: Any = None) -> Any:
    kind, marks, _ = unwrap(hint)
    if value is None:
        return None
    if is_dataclass(value):
        hints = get_type_hints(type(value), include_extras=True)
        return {
            name: _plain(part, hints[name], getattr(usual, name, None))
            for name, part in vars(value).items()
            if usual is None or part != getattr(usual, name, None)
        }
    if isinstance(value, Mapping):
        entry = get_args(kind)[1]
        usual = entry() if isinstance(entry, type) and is_dataclass(entry) else None
        return {name: _plain(part, entry, usual) for name, part in value.items()}
    if isinstance(value, tuple):
        return [_plain(part, get_args(kind)[0]) for part in value]
    if Hidden in marks:
        return "<secret>"
    if InSeconds in marks:
        return format_duration(value)
    if isinstance(value, float):  # numpy's floats too, which YAML would not take.
        return int(value) if value.is_integer() and abs(value) < 1e15 else float(value)
    return str(value) if isinstance(value, Path) else value
