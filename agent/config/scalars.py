"""Read a YAML scalar as the type that its key needs, so that `1e-5` is a number and `off` can be a word."""

import difflib
import math
from collections.abc import Iterable
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from agent.durations import format_duration, parse_duration
from agent.schema import InSeconds, Range

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def unwrap(hint: Any) -> tuple[Any, tuple[Any, ...], bool]:
    """A hint's bare type, its annotations, and whether it may be None."""
    optional = get_origin(hint) is Union
    if optional:
        (hint,) = (choice for choice in get_args(hint) if choice is not NoneType)
    bare, *marks = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    return bare, tuple(marks), optional


def nearest(word: str, choices: Iterable[str]) -> str:
    return difflib.get_close_matches(word[:100], list(choices), 1, 0)[0]


def parse_scalar(text: str, kind: Any, marks: tuple[Any, ...]) -> Any:
    """Raises ValueError with the cause."""
    word = text.strip().lower()
    if get_origin(kind) is Literal:
        choices = {choice.lower(): choice for choice in get_args(kind)}
        if word not in choices:
            raise ValueError(f"not one of {', '.join(choices.values())}")
        return choices[word]
    if kind is bool:
        if word not in _BOOLEANS:
            raise ValueError("not true or false")
        return _BOOLEANS[word]
    if kind not in (int, float):
        return text
    number = parse_duration(text) if InSeconds in marks else _number(word, kind)
    for limits in marks:
        if isinstance(limits, Range):
            _check(number, limits, InSeconds in marks)
    return kind(number)


def _number(word: str, kind: type) -> float:
    try:
        number = float(word)
    except ValueError:
        raise ValueError("not a number" + (" (the decimal mark is a point)" if "," in word else "")) from None
    if not math.isfinite(number):
        raise ValueError("not a finite number")
    if kind is int and not number.is_integer():
        raise ValueError("not a whole number")
    return number


def _check(number: float, limits: Range, is_duration: bool) -> None:
    show = format_duration if is_duration else "{:g}".format
    if number < limits.low or (limits.exclusive and number == limits.low):
        raise ValueError(
            f"too small: it must be {'above' if limits.exclusive else 'at least'} {show(limits.low)}"
        )
    if number > limits.high or (limits.exclusive and number == limits.high):
        raise ValueError(
            f"too large: it must be {'below' if limits.exclusive else 'at most'} {show(limits.high)}"
        )
