"""Fitted numbers become simple ones where the data allow it, and only there."""

import pytest
import sympy
from plain_trees import from_text, loss, value
from searches import search, table

LINE = "library { LINEAR([1, x]) }"
x = sympy.Symbol("x")


def chosen(truth, noise=0.0, seed=0, spec=LINE):
    return search(spec, table(truth, 200, noise, seed, x=(1, 5)), 500).best


@pytest.mark.parametrize(
    "truth", ["3*x", "-x", "x/2", "2*x/3 - 7", "pi*x", "x/(2*pi)", "4*pi**2*x", "sqrt(2)*x", "x/sqrt(2*pi)"]
)
def test_exact_data_give_exact_numbers(truth):
    assert sympy.sympify(chosen(truth).text) == sympy.sympify(truth)


@pytest.mark.parametrize("number", ["0.503", "3.1416", "1.000001", "0.3333", "1.41421", "6.674e-11"])
def test_exact_data_keep_a_number_that_is_only_nearly_simple(number):
    assert chosen(f"{number}*x").text == f"{number}*x"


def test_a_small_term_of_exact_data_is_not_snapped_to_zero():
    assert float(chosen("2*x + 1e-7").expression.subs(x, 0)) == pytest.approx(1e-7, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("truth", ["2*x + 1", "pi*x"])
def test_noisy_data_give_simple_numbers_within_their_errors(truth, seed):
    assert sympy.sympify(chosen(truth, 0.02, seed).text) == sympy.sympify(truth)


@pytest.mark.parametrize("seed", range(3))
def test_noisy_data_keep_a_number_that_is_many_errors_from_a_simple_one(seed):
    assert float(chosen("2.01*x", 0.02, seed).expression.coeff(x)) == pytest.approx(2.01, abs=0.002)


def test_a_fitted_exponent_snaps_too():
    spec = "library { * ^ CONST }; constraints { length 1..5 }"
    assert sympy.sympify(chosen("3*x**1.5", spec=spec).text) == 3 * x ** sympy.Rational(3, 2)


def test_a_known_constant_is_never_snapped():
    spec = "const k = 2.0001; library { * }; constraints { length 3..3; exactly 1 k }"
    assert float(chosen("2*x", 0.1, spec=spec).expression.coeff(x)) == 2.0001


def test_a_snapped_formula_is_scored_as_printed():
    columns = table("2*x + 1", 200, 0.02, x=(1, 5))
    best = search(LINE, columns, 500).best
    assert not best.expression.has(sympy.Float)
    assert 1 - best.r2 == pytest.approx(loss(value(from_text(best.text), columns), columns["y"]), rel=1e-9)
