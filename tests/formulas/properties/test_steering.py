import numpy as np
import pytest
from formulas.properties.written import formula, penalty, requirements

from udsr_dsl.formulas.properties.checker import Requirements

EVERY_KIND = [
    "y in 0..x",
    "y increasing in x",
    "y concave in x",
    "y symmetric in x, z",
    "y odd in x",
    "y = 0 at x = 0",
    "y/x -> finite as x -> 0",
    "y -> z as x -> inf",
    "y -> inf as z -> inf",
    "y depends on x, z",
]


@pytest.mark.parametrize(
    ("line", "good", "bad", "worse"),
    [
        ("y > 0", "exp(-x)", "9 - x", "1 - x"),
        ("y > 0", "1/x", "sqrt(9 - x)", "sqrt(1 - x)"),
        ("y decreasing in x", "1e-30*exp(-x)", "1e-30*(x-8)^2", "1e-30*x"),
        ("y convex in x", "3*x + 1", "(x-2)^3", "-x^2"),
        ("y even in x", "cos(x)", "x^2 + 0.1*x", "x"),
        ("y = 0 at x = 0", "x*log(x)", "x + 0.01", "x + 5"),
        ("y -> 0 as x -> inf", "1/log(2+x)", "1/(1+x) + 0.003", "x"),
        ("y -> finite as x -> inf", "atan(x)", "1 + 0.001*log(1+x)", "x"),
    ],
)
def test_the_penalty_is_graded(line, good, bad, worse):
    required = requirements([line], "x 0..10")
    penalties = [penalty(required, formula(text)) for text in (good, bad, worse)]
    assert 0 == penalties[0] < penalties[1] < penalties[2] <= 1


def test_each_missing_input_counts():
    required = requirements(["y depends on a, b"], "a 1..2, b 1..2")
    assert [penalty(required, formula(text)) for text in ("a*b", "a + b/b", "3")] == [0, 0.5, 1]


@pytest.mark.filterwarnings("error")
def test_any_values_give_a_share_without_warnings():
    required = requirements(EVERY_KIND, "x 0..inf, z -1..1, w 2..2")
    assert required.expressions == tuple(map(formula, ["y", "x", "y/x", "z"]))
    shape = (300, 4, len(required.points["x"]))
    values = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, 0, 1e308, -1e308, 1e-320, 1], shape)
    values[:4] = np.array([np.nan, np.inf, -np.inf, 0])[:, None, None]
    shares = required.violations(values)
    assert shares.shape == (300,)
    assert ((shares >= 0) & (shares <= 1)).all()
    assert required.violations(values[:0]).shape == (0,)


def test_points_are_few_finite_and_repeatable():
    first, second = (requirements(EVERY_KIND * 3, "x 0..inf, z -1..1").points for _ in range(2))
    assert len(first["x"]) == len(first["z"]) <= 300
    assert all(np.isfinite(first[name]).all() and (first[name] == second[name]).all() for name in first)


def test_no_properties_ask_nothing():
    required = Requirements([], {"x": (0, 1)}, {"x": np.ones(3)})
    assert (required.expressions, required.verify(lambda expr: expr)) == ((), [])
    assert required.violations(np.empty((2, 0, 0))).tolist() == [0, 0]
