"""A formula is printed as a person would write it, and keeps its value."""

import re

import numpy as np
import pytest

from udsr_dsl.expression.plain_form import cleared, plainly
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Number, Symbol, call, evaluate, is_numeric, parsed, walk

POINTS = {"x": np.array([0.37, 1.9]), "z": np.array([-0.81, 2.3])}
# A sign before a negative number, a power or a factor of 1, and two strokes in a row.
CLUMSY = re.compile(r"(?<!\*)[-+*/] ?\(-[\w.]+\)(?!\*\*)|\*\*1(?![\d.])|(?<![\w.*])1\*(?!\*)|/[\w.]+/")


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("exp(-(-0.072)*t)", "exp(0.072*t)"),
        ("(1 + 1)*x", "2*x"),
        ("(1 + 1)**2*x/(1 + 1 + 1)", "4*x/3"),
        ("1/2/S", "1/(2*S)"),
        ("x**1 + z**-1", "x + 1/z"),
        ("x/(-2.5) - (-3)*z", "3*z - x/2.5"),
        ("-x + z", "z - x"),
        ("a - -(b + c)", "a + (b + c)"),
        ("69.5 + (7.25 - 69.5)/(1 + x)", "69.5 - 62.25/(1 + x)"),
        ("3.6*(0.5*d/t)", "3.6*0.5*d/t"),
        ("1.2345678901234*x*0.001*2.0000000000001", f"0.001*{1.2345678901234 * 2.0000000000001}*x"),
        ("x*(1/z)*2*pi", "2*pi*x/z"),
        ("2*sin(-3*x)*cos(-z)", "-2*sin(3*x)*cos(z)"),
        ("x**(-1/5)/(1/z)", "x**(-1/5)*z"),
        ("k/D*(x/2.5)**n + 0", "k/D*(x/2.5)**n"),
        ("1e-200*x*(1e-200*z)", "1e-200*x*(1e-200*z)"),
    ],
)
def test_it_is_what_a_person_would_write(written, plain):
    assert to_text(plainly(parsed(written))) == plain


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("2/(1 + 1/2/S)", "2*S/(S + 1/2)"),
        ("3.5/(1.5/S**2 - 1)", "3.5*S**2/(1.5 - S**2)"),
        ("0.75/(0.3 + 1/x**2)", "0.75*x**2/(0.3*x**2 + 1)"),
        ("x/(z + 1/x)", "x/(z + 1/x)"),
        ("1/(1/a + 1/b)", "a*b/(b + a)"),
        ("3.5/(1 + S/1.5)", "3.5/(1 + S/1.5)"),
        ("x/(1 + u*v/c**2)", "x/(1 + u*v/c**2)"),
    ],
)
def test_a_denominator_holds_no_reciprocal(written, plain):
    assert to_text(plainly(cleared(parsed(written), is_numeric))) == plain


def test_random_formulas_keep_their_values_and_lose_their_clumsiness():
    rng, operators = (
        np.random.default_rng(0),
        [*"+-*/*/^", "neg", "neg", "inv", "square", "sin", "cos", "exp"],
    )
    leaves = [*map(Symbol, ["x", "z", "x", "z", "pi"]), *map(Number, [1, 1, -1, 2, -3, 0.3, -1.7])]

    def grow(depth):
        if not depth or rng.random() < 0.15:
            return leaves[rng.integers(len(leaves))]
        name = operators[rng.integers(len(operators))]
        return call(name, *(grow(depth - 1) for _ in range(1 + (len(name) == 1))))

    def is_tame(expr):
        return all(np.all(((x := abs(evaluate(part, POINTS))) > 1e-3) & (x < 1e3)) for part in walk(expr))

    tame = list(filter(is_tame, (grow(4) for _ in range(600))))
    assert len(tame) > 200
    for expr in tame:
        text = to_text(plainly(cleared(expr, is_numeric)))
        assert evaluate(parsed(text), POINTS) == pytest.approx(evaluate(expr, POINTS), rel=1e-9), to_text(
            expr
        )
        assert not CLUMSY.search(text), to_text(expr)
