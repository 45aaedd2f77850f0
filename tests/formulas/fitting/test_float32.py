"""Screening in float32 against screening in float64, and the laws that float32 cannot hold."""

import numpy as np
import pytest
from fitting_harness import Fitter
from random_specs import spec_text
from searches import assert_formula, search, table

import udsr_dsl

OPERATORS = "+ - * / ^ neg inv square cube sqrt exp log sin cos tanh atan om hill mix 2"
RULES = ["length 1..12", "prefer uniform arity", "no constant operands"]
ONE_LINEAR = ["exactly 1 LINEAR", "invertible above LINEAR"]
MODEL = "param a, b; model y = a * ?f(b * x, z) + ?f(z, x) / (1 + a^2)"
LAW, RANGES = "sin(x) * z + 2 / (1 + x * z**2)", {"x": (0.3, 2), "z": (-1, 2)}


def both_ways(spec, columns, expressions, **options):
    """The losses in float32 and in float64. Those that float32 left to float64 are identical."""
    return (Fitter(spec, columns, float32, **options).screen(expressions) for float32 in (True, False))


@pytest.mark.parametrize("rows", [20, 128, 300])
@pytest.mark.parametrize(
    ("leaves", "rules", "more", "tolerance"),
    [
        ("", [], "", 1e-4),
        ("CONST", ["at least 1 CONST"], "", 1e-2),
        ("LINEAR", ONE_LINEAR, "", 1e-3),
        ("CONST", ["at most 1 exp"], MODEL, 1e-2),
    ],
    ids=["plain", "CONST", "LINEAR", "params"],
)
def test_random_expressions_have_the_losses_of_float64(rows, leaves, rules, more, tolerance):
    spec = spec_text(f"{OPERATORS} {leaves}", [*RULES, *rules], more)
    drawn = udsr_dsl.compile(spec).space().sample(500, seed=0)
    single, double = both_ways(spec, table(LAW, rows, noise=0.1, **RANGES), drawn, rows=rows)
    fair = double < 100
    assert np.mean(single[fair] != double[fair]) > 0.5
    assert np.isclose(single, double, rtol=tolerance)[fair].mean() > (0.95 if leaves == "CONST" else 0.98)
    assert np.mean(np.isinf(single) == np.isinf(double)) > 0.95


@pytest.mark.parametrize(
    ("law", "tokens"),
    [
        ("sin(x) * z", "* sin x z"),
        ("exp(0.7 * x) + z", "+ exp * CONST x z"),
        ("1 / (2 + x * z**2)", "/ 1 LINEAR"),
        ("exp(x**8) / exp(x**8 - z)", "/ exp square square square x exp - square square square x z"),
        ("log(exp(-x**8)) / x**7", "/ log exp neg square square square x / square square square x x"),
        ("0.003**2 + z", "+ sqrt + - x exp log x square square 0.003 z"),
    ],
    ids=["plain", "CONST", "LINEAR", "overflow", "underflow", "edge of a domain"],
)
def test_what_is_nearly_exact_or_out_of_range_gets_the_loss_of_float64(law, tokens):
    spec = spec_text(
        "+ - * / neg square sqrt exp log sin 1 0.003 CONST LINEAR(monomials(inputs, degree = 3))"
    )
    single, double = both_ways(spec, table(law, **RANGES), [tokens.split()])
    assert single == double < 1e-5


@pytest.mark.parametrize(
    ("scale", "x", "more"),
    [
        (1e-34, (1, 2), ""),
        (1e30, (1, 2), ""),
        (1, (1e-20, 2e-20), ""),
        (1, (1e4, 1e4 + 1), ""),
        (1, (1, 2), "const h = 6.6e-34"),
        (1, (1, 2), "param a = 1e30; model y = ?f(x, z) * a / 1e30"),
    ],
)
def test_a_table_of_extreme_sizes_stays_in_float64(scale, x, more):
    spec = spec_text("+ * / sin CONST", RULES, more)
    drawn = udsr_dsl.compile(spec).space().sample(50, seed=0)
    np.testing.assert_array_equal(*both_ways(spec, table(f"{scale} * cos(z)", x=x, z=(1, 2)), drawn))


def test_a_loss_does_not_depend_on_what_was_screened_before():
    spec, columns = "use standard; data { target y; input x, z }", table(LAW, 60, noise=0.1, **RANGES)
    drawn = udsr_dsl.compile(spec).space().sample(600, seed=0)
    forwards, backwards = (Fitter(spec, columns, True).screen(drawn[::step]) for step in (1, -1))
    np.testing.assert_allclose(forwards, backwards[::-1], rtol=0)


@pytest.mark.usefixtures("no_inquiry", "short_look")
@pytest.mark.parametrize(
    ("law", "x"),
    [
        ("6.626e-34 * x * z", (1e14, 9e14)),
        ("1.989e30 * z / x", (1, 3)),
        ("1e-34 * exp(x)", (77, 80)),
        ("1.2345678912 * x / z", (1, 3)),
    ],
)
def test_a_search_finds_a_law_of_any_size_to_the_last_digits(law, x):
    spec = (
        "library { * / exp CONST LINEAR(monomials(inputs, degree = 2)) }; pipeline { gp(population = 100) }"
    )
    result = search(spec, table(law, x=x, z=(1, 2)), 5_000)
    assert_formula(str(result.expression), law, x=x, z=(1, 2))
