"""A hole is searched as well as a whole formula is, whatever the form around it."""

import numpy as np
import pytest
from plain_trees import from_text, value
from searches import assert_formula, search, table

import udsr_dsl
from udsr_dsl.expression.tree import evaluate, parsed, substitute
from udsr_dsl.formulas.components.hole_values import UNKNOWN, Form

pytestmark = pytest.mark.usefixtures("no_inquiry", "short_look")

ALONE = "pipeline { powers(share = 1) }"
BOX = {"a": (1, 4), "b": (1, 4), "c": (1, 3)}


@pytest.mark.parametrize(
    ("form", "unique"),
    [
        ("a / (1 + exp(h))", True),
        ("a * h**(3/2) - 1", True),
        ("a + h**2", False),
        ("a * sin(h)", False),
        ("h / (a + h)", False),
        ("erf(h) * a", False),
    ],
)
@pytest.mark.parametrize("start", [None, 1.05])
def test_a_form_is_solved_for_its_hole(form, unique, start):
    rng = np.random.default_rng(0)
    columns, hole = {"a": rng.uniform(1, 2, 50)}, rng.uniform(0.2, 1.2, 50)
    inverted = Form(substitute(parsed(form), {"h": UNKNOWN}))

    def whole(h):
        return evaluate(parsed(form), columns | {"h": h})

    found, slopes = inverted.solved(columns, whole(hole), start and start * hole)
    assert inverted.unique is unique
    np.testing.assert_allclose(found, hole, 1e-9)
    np.testing.assert_allclose(slopes, (whole(hole + 1e-6) - whole(hole - 1e-6)) / 2e-6, 1e-5)


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        ("model y = ?f(a, b, c)", "3.7e-9 * a**1.31 / (b + 0.44 * c)"),
        ("model y = a / (1 + exp(?f(b, c)))", "a / (1 + exp(0.83 * b**1.7 / c - 2.9))"),
        ("model y = c * sin(?f(a, b))", "c * sin(1.37 * a * b)"),
        ("model y = c + ?f(a, b)**2", "c + (1.9 * a - 2.3 * b)**2"),
        ("model y = ?f(a, b) / (c + ?f(a, b))", "0.7 * a**1.4 / b / (c + 0.7 * a**1.4 / b)"),
        ("model y = ?f(a) * ?g(b, c)", "a**0.62 * 2.2 * b / (1.3 + b * c)"),
        ("model y = ?f(a, c) - ?f(b, c)", "1.7 * a**1.3 / c - 1.7 * b**1.3 / c"),
        ("param k; model y = exp(-k * a) * ?f(b, c)", "exp(-0.37 * a) * 5.1 * b**1.6 / (c + 2.4)"),
        ("param k; model y = ?f(a / b) + k * c", "2.1 / (1 + 0.4 * (a / b)**2) + 0.19 * c"),
        ("grammar { S -> CONST * P / (CONST + P); P -> a | b | c | P * P }", "8.3 * a * b / (4.7 + a * b)"),
    ],
)
def test_powers_finds_the_law_under_a_prior(model, truth):
    result = search(f"{ALONE}; {model}", table(truth, 200, **BOX), 250_000)
    assert_formula(result.best.text, truth, **{name: (low, 1.3 * high) for name, (low, high) in BOX.items()})


@pytest.mark.parametrize(("model", "groups"), [("model y = A * ?f(a, b, c)", 30), ("", 4)])
def test_each_experiment_has_its_own_factor(model, groups):
    columns = table("a**1.31 / (b + 0.44 * c)", 240, **BOX)
    run, factors = np.arange(240) % groups, np.random.default_rng(1).uniform(0.5, 3, groups)
    spec = udsr_dsl.compile(f"{ALONE}; data {{ target y; group run }}; param A per group; {model}")
    fresh = table("a", 240, seed=5, **BOX) | {"run": run}
    result = spec.run(columns | {"y": columns["y"] * factors[run], "run": run}, evaluations=200_000, seed=0)
    expected = value(from_text("a**1.31 / (b + 0.44 * c)"), fresh) * factors[run]
    np.testing.assert_allclose(result.predict(fresh), expected, 1e-7)


def test_a_hole_with_units_is_searched_in_dimensionless_groups():
    spec = "data { target y : N; input a : kg; input b : m/s; input c : m; input d : m }"
    truth, box = "a * b**2 / c * 0.61 * (d / c)**0.43", BOX | {"d": (1, 9)}
    compiled = udsr_dsl.compile(f"{ALONE}; {spec}; model y = a * ?f(b, c, d)")
    assert_formula(compiled.run(table(truth, 60, **box), evaluations=40_000, seed=0).best.text, truth, **box)


def test_aif_splits_a_hole():
    columns = table("exp((1.3 * log(a) + sin(2.1 * b)) / c)", 200, **BOX)
    result = search("pipeline { aif }; model y = exp(?f(a, b) / c)", columns, 8_000)
    assert {part.inputs for part in result.decomposition.parts} == {("a",), ("b",)}
