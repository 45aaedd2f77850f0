"""The prior over formulas depends on what a formula is, and favours what laws look like."""

import math

import pytest

from udsr_dsl.expression.tree import Symbol, parsed, substitute
from udsr_dsl.formulas.fitting.nice_numbers import literal_bits, nice_numbers
from udsr_dsl.formulas.fitting.structure import structure_bits


def bits(text):
    """`a`, `b` and `c` are fitted numbers."""
    return structure_bits(substitute(parsed(text), {name: Symbol(f"#{name}") for name in "abc"}))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x*x/z", "square(x)*inv(z)"),
        ("sqrt(x*z)", "sqrt(x)*sqrt(z)"),
        ("1*x + 0*z", "x"),
        ("a*exp(b*log(x))", "a*x**b"),
    ],
)
def test_spelling_hardly_matters(one, other):
    assert bits(one) == pytest.approx(bits(other), abs=0.6)


@pytest.mark.parametrize(
    ("likelier", "rarer"),
    [
        ("x*z + w*v", "x*z + x*v"),
        ("exp(x/z)*sin(w)", "exp(x/z*sin(w))"),
        ("w*(1 + x/z)", "w*(1 + x)/z"),
        ("a*x**b", "x**b"),
        ("a*x + b*exp(c*z)", "x + b*exp(c*z)"),
        ("a*log(x) + b", "a*(log(x) + 1)"),
        ("a*x/(b + x)", "a*x/(log(3) + x)"),
        ("(1 + x/z)*exp(x/z)", "(1 + x/z)*exp(x*z)"),
    ],
)
def test_what_laws_look_like_is_cheaper(likelier, rarer):
    assert bits(likelier) < bits(rarer)


def test_nice_numbers_are_too_few_to_be_near_any_value():
    """Their prices are those of a code: the chances that they stand for add up to little more than 1."""
    found = {n for k in range(-600, 600) for n in nice_numbers(math.exp(k / 150), math.exp(k / 150) / 200, 1)}
    assert sum(2**-n.bits for n in found if n.bits) < 1.2
    assert literal_bits(2 * math.pi) < literal_bits(6) < literal_bits(19 / 3)
