"""What to ask for: a preset's queries and the user's own, of all hosts or of one."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Template
from typing import NamedTuple

from agent.durations import format_duration
from agent.errors import UserError
from agent.schema import MINUTE
from agent.sources.prometheus.presets import CPU_BY_MODE, CPU_MODES, PRESETS

HOST_LABELS = ("instance", "job")
LABEL_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
MATCHER = rf"""({LABEL_NAME})\s*[=!]~?=?\s*("(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`)"""
SELECTOR = "$selector"  # Its place in a query.

Host = Mapping[str, str]  # The labels that tell it from the others. The first is its name.


class Query(NamedTuple):
    text: str
    # With these, the text gives the CPUs' time in each mode, and the feature is their share of it.
    modes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Queries:
    preset: str | None
    own: Mapping[str, str] = field(default_factory=dict)
    selector: str = ""  # Label matchers, such as `job="node"`, with or without braces.
    window: float = 2 * MINUTE
    by: tuple[str, ...] = HOST_LABELS

    @property
    def names(self) -> tuple[str, ...]:
        return tuple({**self._templates, **self.own})

    @property
    def preset_names(self) -> set[str]:
        return self._templates.keys() - self.own.keys()

    def of_all_hosts(self) -> dict[str, Query]:
        return self._filled({})

    def of_one_host(self, host: Host) -> dict[str, Query]:
        """Most of a host's series are its CPUs', so the server reads them once for all their shares."""
        queries = self._filled(host)
        if self.preset == "node_exporter":
            text = self._fill(CPU_BY_MODE, host)
            queries |= {name: Query(text, modes) for name, modes in CPU_MODES.items() if name not in self.own}
        return queries

    def series_of_preset(self, host: Host) -> str:
        """A selector of those that it reads."""
        names = re.findall(r"(\w+)\{", " ".join(self._templates.values()))
        return f'{{__name__=~"{"|".join(dict.fromkeys(names))}",{self._matchers(host)}}}'

    @property
    def _templates(self) -> Mapping[str, str]:
        return PRESETS[self.preset] if self.preset else {}

    def _filled(self, host: Host) -> dict[str, Query]:
        texts = {name: self._fill(template, host) for name, template in self._templates.items()}
        texts |= {name: self._narrowed(text, host) for name, text in self.own.items()}
        return {name: Query(text) for name, text in texts.items()}

    def _fill(self, template: str, host: Host) -> str:
        window, by = format_duration(self.window), ", ".join(self.by)
        return Template(template).substitute(selector=self._matchers(host), window=window, by=by)

    def _narrowed(self, text: str, host: Host) -> str:
        """Without a place for the selector, the server works out every host, and then keeps one."""
        if SELECTOR in text or not host:
            matchers = self._matchers(host)
            return text.replace(SELECTOR, matchers) if matchers else re.sub(rf"\{SELECTOR}\s*,?", "", text)
        label, name = next(iter(host.items()))
        only = f'label_replace(vector(1), "{label}", {_quoted(name.replace("$", "$$"))}, "", "")'
        return f"({text}\n) and on ({label}) {only}"

    def _matchers(self, host: Host) -> str:
        given = self.selector.strip().removeprefix("{").removesuffix("}").strip().removesuffix(",")
        return ",".join(filter(None, [given, *(f"{label}={_quoted(name)}" for label, name in host.items())]))


def named_queries(texts: list[str]) -> dict[str, str]:
    """Each is PromQL, with or without `NAME=` before it."""
    queries: dict[str, str] = {}
    for text in texts:
        named = re.fullmatch(r"\s*([\w:]+)\s*=(?!=)(.+)", text, re.S)
        name, query = named.groups() if named else (text, text)
        if name in queries:
            raise UserError(f"two queries are named {name!r}")
        queries[name] = query
    return queries


def _quoted(text: str) -> str:
    """JSON's escapes are among PromQL's."""
    return json.dumps(text, ensure_ascii=False)
