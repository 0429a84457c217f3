"""Carry what was learned from one set of objects to another.

A restart, a reload, a device that comes or goes and `relearn` are all the same move: build everything afresh,
then adopt the old arrays for the features that are still the same. A class takes part by deriving from
`Learner` and annotating what it learns.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

import numpy as np
from numpy.typing import NDArray

from agent.frame import Array, Counts

T = TypeVar("T")
# The number is how many of the last axes run over features. A leading axis may have any length.
Shared = Annotated[T, 0]
PerFeature = Annotated[Array, 1]
PerPair = Annotated[Array, 2]

Arrays = Mapping[str, NDArray[Any]]


class Learner:
    """Its annotated attributes are saved, and so are those of the learners that it holds, also in dicts."""


@cache
def _feature_axes(kind: type) -> dict[str, int]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}


def _slots(owner: object, path: str = "") -> Iterator[tuple[str, object, str, int]]:
    if isinstance(owner, Learner):
        for name, axes in _feature_axes(type(owner)).items():  # type: ignore[arg-type]
            yield path + name, owner, name, axes
        owner = vars(owner)
    if isinstance(owner, dict):
        for name, part in owner.items():
            yield from _slots(part, f"{path}{name}.")


def dump(learner: Learner) -> Arrays:
    """A copy of all that was learned."""
    return {key: np.array(getattr(owner, name)) for key, owner, name, _ in _slots(learner)}


def _cells(features: Counts, axes: int) -> tuple[Any, ...]:
    return ..., *np.ix_(*[features] * axes)


def adopt(learner: Learner, saved: Arrays, old: Counts, new: Counts) -> None:
    """Fill a fresh learner from `saved`, whose features at `old` are its own features at `new`."""
    for key, owner, name, axes in _slots(learner):
        if key not in saved:
            continue
        fresh, learned = getattr(owner, name), saved[key]
        if not axes:
            setattr(owner, name, learned.copy() if isinstance(fresh, np.ndarray) else learned.item())
            continue
        shape = learned.shape[:-axes] + fresh.shape[-axes:]
        merged = fresh if shape == fresh.shape else np.full(shape, np.nan, fresh.dtype)
        merged[_cells(new, axes)] = learned[_cells(old, axes)]
        setattr(owner, name, merged)
