"""Fill settings from YAML. Every error gives the file, the line, the key and the cause."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import yaml

from agent.config.scalars import nearest, parse_scalar, unwrap
from agent.errors import ConfigError
from agent.schema import Hidden, SettingError

MAX_DEPTH = 16
MAX_VALUES = 50_000  # Counted with aliases expanded.

Key = tuple[str, ...]
Entries = dict[str, tuple[yaml.Node, yaml.Node]]  # The nodes of each key and of its value.


def sections(path: Path, content: bytes) -> set[str]:
    root = _compose(path, content)
    return {str(key.value).lower() for key, _ in root.value} if isinstance(root, yaml.MappingNode) else set()


def parse[Settings](path: Path, content: bytes, kind: type[Settings]) -> Settings:
    root = _compose(path, content)
    return _Reader(path, kind).read(root, kind, (), None) if root else kind()


def _compose(path: Path, content: bytes) -> yaml.Node | None:
    try:
        depth = 0
        for event in yaml.parse(content, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH and event.start_mark:
                raise ConfigError(f"{path}:{event.start_mark.line + 1}: nested more than {MAX_DEPTH} deep")
        return yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{path}:{line}: not valid YAML: {_syntax_cause(error, content)}") from None
    except ValueError, OverflowError:
        raise ConfigError(f"{path}: not valid YAML: an escape or a directive is out of range") from None
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"{path}: not UTF-8 text: {error.reason} at position {error.position}") from None


def _syntax_cause(error: yaml.MarkedYAMLError, content: bytes) -> str:
    """PyYAML's own text quotes the line or the alias, which may be a secret."""
    cause = ", ".join(filter(None, [error.context, error.problem]))
    if "alias" in cause:
        return "* must name an anchor; put text that starts with * in quotes"
    if r"'\t'" in cause:
        return "indent with spaces, not tabs"
    if "\N{NO-BREAK SPACE}".encode() in content:
        return f"{cause}; the file holds no-break spaces, as text copied from a web page does"
    return cause


class _Reader:
    def __init__(self, path: Path, kind: type) -> None:
        self.path, self.kind, self.values_read = path, kind, 0
        self.nodes: dict[Key, yaml.Node] = {}

    def error(self, node: yaml.Node, key: Key, cause: str) -> ConfigError:
        return ConfigError(
            ": ".join(filter(None, [f"{self.path}:{node.start_mark.line + 1}", ".".join(key), cause]))
        )

    def read(self, node: yaml.Node, hint: Any, key: Key, default: Any) -> Any:
        self.nodes[key] = node
        self._count(node, key)
        kind, marks, optional = unwrap(hint)
        if optional and _is_null(node) and node.value:  # A value that was merely left out is a slip.
            return None
        if is_dataclass(kind):
            return self._section(node, kind, key, default)
        if get_origin(kind) is Mapping:
            return self._mapping(node, get_args(kind)[1], key)
        if get_origin(kind) is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [] if _is_null(node) else [node]
            return tuple(self.read(item, get_args(kind)[0], key, None) for item in items)
        return self._scalar(node, kind, marks, key)

    def _count(self, node: yaml.Node, key: Key) -> None:
        self.values_read += 1
        if self.values_read > MAX_VALUES:
            raise self.error(node, key, f"too many values: a config may hold {MAX_VALUES} at most")

    def _mapping(self, node: yaml.Node, hint: Any, key: Key) -> dict[str, Any]:
        values = {}
        for name, (name_node, value) in self._entries(node, key, str).items():
            if ":" in name and Hidden in unwrap(hint)[1]:  # `user:secret` is one key, and must not be shown.
                raise self.error(name_node, key, "a name cannot hold a colon; put a space after it")
            values[name] = self.read(value, hint, (*key, name), None)
        return values

    def _scalar(self, node: yaml.Node, kind: Any, marks: tuple[Any, ...], key: Key) -> Any:
        if not isinstance(node, yaml.ScalarNode) or _is_null(node):
            raise self.error(node, key, "needs a single value")
        if kind is Path:
            if not (node.value and node.value.isprintable()):
                raise self.error(node, key, "not a path")
            return self.path.absolute().parent / os.path.expandvars(node.value)
        try:
            return parse_scalar(node.value, kind, marks)
        except ValueError as error:
            shown = "the value" if Hidden in marks else repr(node.value[:60])
            raise self.error(node, key, f"{shown} is {error}") from None

    def _section(self, node: yaml.Node, kind: Any, key: Key, default: Any) -> Any:
        hints, given = get_type_hints(kind, include_extras=True), {}
        defaults = {
            f.name: f.default if f.default_factory is MISSING else f.default_factory() for f in fields(kind)
        }
        defaults = vars(default) if is_dataclass(default) else defaults
        for name, (name_node, value) in self._entries(node, key, str.lower).items():
            if name not in defaults:
                raise self.error(name_node, (*key, name[:60]), self._unknown(name, defaults))
            given[name] = self.read(value, hints[name], (*key, name), defaults[name])
        if absent := [name for name, value in defaults.items() if value is MISSING and name not in given]:
            raise self.error(node, key, f"needs the key {absent[0]}")
        try:
            return replace(default, **given) if isinstance(default, kind) else kind(**given)
        except SettingError as error:
            key += error.key
            raise self.error(self.nodes.get(key, node), key, str(error)) from None

    def _unknown(self, name: str, choices: Mapping[str, Any]) -> str:
        homes = [".".join(key[:-1]) or "no other key" for key in _all_keys(self.kind) if key[-1] == name]
        if len(homes) == 1:
            return f"unknown key here; it belongs under {homes[0]}"
        return f"unknown key; the nearest valid one is {nearest(name, choices)}"

    def _entries(self, node: yaml.Node, key: Key, spelling: Any, depth: int = 0) -> Entries:
        if _is_null(node):
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, key, "needs `key: value` lines")
        entries: Entries = {}
        for name_node, value in node.value:
            self._count(name_node, key)
            if not isinstance(name_node, yaml.ScalarNode):
                raise self.error(name_node, key, "a key must be plain text")
            if (name := spelling(name_node.value)) in entries:
                first = entries[name][0].start_mark.line + 1
                raise self.error(name_node, (*key, name), f"repeats the key on line {first}")
            entries[name] = name_node, value
        if shared := entries.pop("<<", None):
            if depth > MAX_DEPTH:
                raise self.error(node, key, f"merges are nested more than {MAX_DEPTH} deep")
            for source in shared[1].value if isinstance(shared[1], yaml.SequenceNode) else shared[1:]:
                entries = self._entries(source, key, spelling, depth + 1) | entries
        return entries


def _all_keys(section: Any) -> Iterator[Key]:
    for name, hint in get_type_hints(section, include_extras=True).items():
        yield (name,)
        if is_dataclass(kind := unwrap(hint)[0]):
            yield from ((name, *key) for key in _all_keys(kind))


def _is_null(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"
