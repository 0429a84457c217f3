import random

import numpy as np
import pytest

from agent.features.expression import Expression

COLUMNS = {"a": np.array([4.0]), "b": np.array([-2.0]), "CPU [%]": np.array([50.0])}
TOKENS = [
    *[
        "a",
        "b",
        "1",
        "0",
        "2.5",
        "1e400",
        "0x1f",
        "9j",
        "+",
        "-",
        "*",
        "/",
        "**",
        "(",
        ")",
        "(",
        ")",
        ",",
        "abs(",
        "log(",
        "sqrt(",
        "min(",
        "max(",
    ],
    *[
        "'b'",
        '"',
        "'",
        ".",
        "[",
        "]",
        "{",
        "}",
        ":",
        "=",
        ":=",
        "<",
        "if",
        "else",
        "lambda",
        "not",
        "True",
        "None",
        "f'{a}'",
        "b'a'",
        "await",
        "yield",
        "#",
        "\\",
        ";",
        "@",
        "%",
        "é",
    ],
    *["\n", "\t", "\0", "\ud800", "9" * 400],
]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a + b * 3", -2),
        ("-a ** 2 / (b - 2)", 4),
        ("max(abs(b), sqrt(a) + log(1)) - min(a, 1e-1)", 1.9),
        (' "CPU [%]" /\n100', 0.5),
    ],
)
def test_arithmetic(text, value):
    assert Expression(text).evaluate(COLUMNS) == pytest.approx([value])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.real", "not allowed"),
        ("open('a')", "not allowed"),
        ("a ^ 2", r"not allowed.*\*\*"),
        ("a + False", "not allowed"),
        ("a + 1e999", "not allowed"),
        ("min(a)", "takes 2"),
        ("a +", "not arithmetic"),
        ("", "not arithmetic"),
        ("1 + 1", "names no feature"),
        ("-" * 900 + "a", "nest"),
        ("a+" * 600 + "a", "1000 characters"),
    ],
)
def test_what_is_not_arithmetic_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Expression(text)


def test_any_text_is_refused_or_evaluates_as_its_canonical_form_does():
    chance, accepted = random.Random(0), 0
    for _ in range(30_000):
        text = " ".join(chance.choices(TOKENS[: chance.choice([15, 22, None])], k=chance.randint(1, 7)))
        try:
            expression = Expression(text)
        except ValueError:
            continue
        accepted += 1
        columns = {name: np.array([2.0, -1, 0, np.nan]) for name in expression.inputs}
        with np.errstate(all="ignore"):
            values = expression.evaluate(columns)
            assert values.shape == (4,), text
            np.testing.assert_array_equal(values, Expression(expression.canonical).evaluate(columns), text)
    assert accepted > 300
