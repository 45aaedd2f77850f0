"""Printed formulas mean the same to Python and to SymPy as they do to the search."""

import numpy as np
import pytest
import sympy
from harness import as_sympy, printed, printed_from_sympy
from plain_trees import BINARY, UNARY, from_text, from_tokens, value
from random_specs import spec_text

import udsr_dsl

POINT = {"x": np.array([0.37]), "z": np.array([-0.81])}
LIBRARY = " ".join([*BINARY, *UNARY, "2 -3 0.1 -2.5e-7 pi"])


def defined_trees(library, count):
    """Random trees whose every part is of moderate size at the point, and so has one clear value."""

    def moderate(tree):
        return 1e-7 < abs(value(tree, POINT)[0]) < 1e4 and all(map(moderate, tree.args))

    space = udsr_dsl.compile(spec_text(library, ["length 2..9", "prefer uniform arity"])).space()
    trees = list(filter(moderate, map(from_tokens, space.sample(count, seed=0))))
    assert len(trees) > count / 4
    return trees


def at_point(expression):
    return complex(expression.evalf(subs={sympy.Symbol(name): column[0] for name, column in POINT.items()}))


def test_python_reads_the_text_back():
    for tree in defined_trees(LIBRARY, 1_500):
        assert value(from_text(printed(tree)), POINT) == pytest.approx(value(tree, POINT)), printed(tree)


def test_sympy_reads_the_text_back_and_gets_the_same_object_directly():
    for tree in defined_trees(LIBRARY, 200):
        expected = pytest.approx(value(tree, POINT)[0])
        assert at_point(sympy.sympify(printed(tree))) == expected, printed(tree)
        assert at_point(as_sympy(tree)) == expected, printed(tree)


def test_a_formula_survives_the_way_to_sympy_and_back():
    for tree in defined_trees("+ - * / neg inv square cube sqrt exp log sin tanh 2 -3 0.1 pi", 300):
        text = printed_from_sympy(as_sympy(tree))
        assert value(from_text(text), POINT) == pytest.approx(value(tree, POINT)), printed(tree)


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("- - x z x", "x - z - x"),
        ("- x - z x", "x - (z - x)"),
        ("/ x * z x", "x/(z*x)"),
        ("* x -3", "x*(-3)"),
        ("^ -3 x", "(-3)**x"),
        ("neg square x", "-x**2"),
        ("square neg x", "(-x)**2"),
        ("^ ^ x z 2", "(x**z)**2"),
        ("inv + x 1", "1/(x + 1)"),
        ("exp 1", "exp(1)"),
        ("* 0.30000000000000004 abs x", "0.30000000000000004*Abs(x)"),
    ],
)
def test_text_has_the_brackets_and_digits_it_needs(tokens, text):
    assert printed(from_tokens(tokens)) == text
