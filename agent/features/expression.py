"""Arithmetic over features. Python's parser builds the tree; nothing is ever evaluated as Python."""

import ast
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from agent.frame import Array

MAX_LENGTH = 1000
MAX_DEPTH = 100
OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "log": np.log,
    "sqrt": np.sqrt,
    "min": np.minimum,
    "max": np.maximum,
}
GRAMMAR = (
    f"use numbers, feature names (quoted if they hold odd characters), + - * / ** and {', '.join(FUNCTIONS)}"
)

Term = Callable[[Mapping[str, Array]], Any]


class Expression:
    """Raises ValueError, with the cause, for text that is not plain arithmetic over features."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"an expression may have {MAX_LENGTH} characters at most")
        self.inputs: list[str] = []
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(" ".join(text.splitlines()).strip(), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ValueError(f"not arithmetic ({getattr(error, 'msg', error)}); {GRAMMAR}") from None
        if _depth(tree) > MAX_DEPTH:
            raise ValueError(f"an expression may nest {MAX_DEPTH} deep at most")
        self.evaluate = self._compile(tree.body)
        self.canonical = ast.unparse(tree)
        if not self.inputs:
            raise ValueError("names no feature")

    def _compile(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(id=name) | ast.Constant(value=str(name)):
                self.inputs.append(name)
                return lambda columns: columns[name]
            case ast.Constant(value=int(number) | float(number)) if _is_plain(number):
                return lambda _: float(number)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return self._apply(OPERATORS[type(operator)], [left, right])
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                return self._apply(OPERATORS[type(operator)], [operand])
            case ast.Call(ast.Name(id=name), arguments, []) if name in FUNCTIONS:
                if len(arguments) != FUNCTIONS[name].nin:
                    raise ValueError(f"{name} takes {FUNCTIONS[name].nin} argument(s), not {len(arguments)}")
                return self._apply(FUNCTIONS[name], arguments)
        raise ValueError(f"{ast.unparse(node)!r} is not allowed; {GRAMMAR}")

    def _apply(self, function: np.ufunc, arguments: list[ast.expr]) -> Term:
        terms = [self._compile(argument) for argument in arguments]
        return lambda columns: function(*[term(columns) for term in terms])


def _is_plain(number: float) -> bool:
    return number < 1e308 and not isinstance(number, bool)


def _depth(tree: ast.AST) -> int:
    level, depth = [tree], 0
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth
