"""How a class says what it has learned: it declares each such attribute with its key in the state file.

    count: Array = per_feature("count")

The attribute may be renamed freely. A released key, or a part's name, changes only with a migration.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

# From an array that was learned at another step, and how many rows now stand for one of those.
Rescale = Callable[[Any, float], Any]


class Saved(NamedTuple):
    key: str
    kind: Literal["array", "nested", "part"]
    feature_axes: int = 0  # How many of the last axes run over features. Others may have any length.
    is_step_free: bool = False
    rescale: Rescale | None = None


def shared(key: str) -> Any:
    """A number or an array that belongs to no single feature."""
    return Saved(key, "array")


def per_feature(key: str, axes: int = 1, rescale: Rescale | None = None) -> Any:
    return Saved(key, "array", axes, rescale=rescale)


def nested(key: str) -> Any:
    """An object with saved attributes of its own."""
    return Saved(key, "nested")


def parts(key: str) -> Any:
    """A dict of such objects by name, or a single optional one. One that a state lacks starts afresh."""
    return Saved(key, "part")


def not_saved() -> Any:
    """For a subclass that has no use for what its base saves."""


def step_free(saved: Saved) -> Any:
    """It holds at any step, and so does all within it. The rest starts afresh when the step changes."""
    return saved._replace(is_step_free=True)
