"""Carry what was learned from one set of objects to another.

A restart, a reload, a device that comes or goes and `relearn` are all the same move: build everything afresh,
then adopt the old arrays for the features that are still the same. `agent.saved` says how a class takes part.
"""

import inspect
from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.errors import UserError
from agent.frame import Counts
from agent.saved import Saved

# A key is the path of declared keys that leads to an array. All before its last slash names its part.
Arrays = Mapping[str, NDArray[Any]]


def dump(learner: object) -> Arrays:
    """A copy of all that was learned."""
    return {key: np.array(getattr(owner, attribute)) for key, owner, attribute, _ in _slots(learner)}


def adopt(learner: object, saved: Arrays, old: Counts, new: Counts, optional: str, finer: float = 1) -> None:
    """Fill a fresh learner from `saved`, whose features at `old` are its own features at `new`.

    `finer` is the step at which that was learned, over the learner's.
    """
    slots = list(_slots(learner))
    _check_keys(saved.keys(), {key for key, *_ in slots}, optional)
    for key, owner, attribute, mark in slots:
        if key not in saved or not (finer == 1 or mark.is_step_free):
            continue
        fresh, learned, axes = getattr(owner, attribute), saved[key], mark.feature_axes
        if finer != 1 and mark.rescale:
            learned = mark.rescale(learned, finer)
        if not axes:
            setattr(owner, attribute, learned.copy() if isinstance(fresh, np.ndarray) else learned.item())
            continue
        shape = learned.shape[:-axes] + fresh.shape[-axes:]
        merged = fresh if shape == fresh.shape else np.full(shape, np.nan, fresh.dtype)
        merged[_cells(new, axes)] = learned[_cells(old, axes)]
        setattr(owner, attribute, merged)


def _check_keys(saved: Set[str], wanted: Set[str], optional: str) -> None:
    """Any whole part may be new. Only one whose name starts with `optional` may be gone, by the config."""
    saved_parts, wanted_parts = {"", *map(_part_of, saved)}, set(map(_part_of, wanted))
    for key in sorted(saved ^ wanted):
        if key in wanted and _part_of(key) in saved_parts:
            raise UserError(f"its array {key} is missing")
        if key in saved and (_part_of(key) in wanted_parts or not key.startswith(optional)):
            raise UserError(f"its array {key} is unknown")


def _part_of(key: str) -> str:
    return key.rpartition("/")[0]


def _cells(features: Counts, axes: int) -> tuple[Any, ...]:
    return ..., *np.ix_(*[features] * axes)


def _slots(
    owner: object, path: str = "", is_step_free: bool = False
) -> Iterator[tuple[str, object, str, Saved]]:
    """Each array's key, its owner and attribute, and how it is saved."""
    for attribute, mark in inspect.getmembers(type(owner), lambda member: isinstance(member, Saved)):
        value, key, is_free = getattr(owner, attribute), path + mark.key, is_step_free or mark.is_step_free
        if mark.kind == "nested":
            yield from _slots(value, f"{key}.", is_free)
        elif mark.kind == "array":
            yield key, owner, attribute, mark._replace(is_step_free=is_free)
        elif isinstance(value, dict):
            for name, part in value.items():
                yield from _slots(part, f"{key}.{name}/", is_free)
        else:
            yield from _slots(value, f"{key}/", is_free)
