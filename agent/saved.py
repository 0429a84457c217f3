"""How a class says what it has learned: it declares each such attribute with its key in the state file.

    count: Array = per_feature("count")

The attribute may be renamed freely. A released key, or a part's name, changes only with a migration.
"""

from typing import Any, Literal, NamedTuple


class Saved(NamedTuple):
    key: str
    kind: Literal["array", "nested", "part"]
    feature_axes: int = 0  # How many of the last axes run over features. Others may have any length.


def shared(key: str) -> Any:
    """A number or an array that belongs to no single feature."""
    return Saved(key, "array")


def per_feature(key: str, axes: int = 1) -> Any:
    return Saved(key, "array", axes)


def nested(key: str) -> Any:
    """An object with saved attributes of its own."""
    return Saved(key, "nested")


def parts(key: str) -> Any:
    """A dict of such objects by name, or a single optional one. One that a state lacks starts afresh."""
    return Saved(key, "part")
