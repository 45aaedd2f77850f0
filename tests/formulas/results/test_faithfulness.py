"""What is printed keeps to the spec and to the data in the corners too."""

import numpy as np
import pytest

import udsr_dsl

X = np.linspace(0.5, 3, 40)


def run(spec, evaluations=3_000, **columns):
    return udsr_dsl.compile(spec).run(columns, evaluations=evaluations, seed=0, jobs=1)


@pytest.mark.parametrize("sigma", ["", "; sigma s"])
def test_four_rows_on_a_line_give_a_good_fit(sigma):
    rows = {"x": [1, 2, 3, 4], "y": [10.3, 19.1, 31.7, 39.2], "s": [1, 1, 1, 1]}
    assert run(f"data {{ target y; input x{sigma} }}", **rows).best.r2 > 0.95


def test_a_fitted_exponent_is_not_tidied_into_a_forbidden_root():
    spec = "data { target y }; library { + * sqrt ^ CONST }; constraints { no nested sqrt; length 1..7 }"
    spec += "; pipeline { gp(memory = 0.5, generations = 5) }"
    best = run(spec, 20_000, x=X, y=np.sqrt(X + np.sqrt(X))).best
    assert best.r2 > 1 - 1e-12
    assert not best.text.startswith("sqrt(")
    assert "1/2" not in best.text


def test_bounded_numbers_are_not_merged_into_one_out_of_range():
    spec = "data { target y }; library { * ^ CONST(range = 0..1) }; constraints { length 1..5 }"
    best = run(spec, x=X, y=X**1.5).best
    assert best.r2 > 1 - 1e-12
    assert "3/2" not in best.text
    assert "1.5" not in best.text


def test_a_prior_settles_what_exact_data_leave_open():
    params = run("data { target y }; param a = 5 +- 1; param b; model y = a * b * x", x=X, y=3 * X).params
    assert (params["a"]["value"], params["b"]["value"]) == pytest.approx((5, 0.6), rel=1e-3)


def test_coefficients_are_listed_with_their_signs():
    y = 2.113 - 0.337 * X - 1.713 * X**2
    best = run("data { target y }; model y = LINEAR([1, x, x^2])", x=X, y=y).best
    assert sorted(constant.value for constant in best.constants) == pytest.approx([-1.713, -0.337, 2.113])


def test_an_integer_exponent_is_sought_throughout_its_range():
    result = run("data { target y }; param n in 2.5..9; model y = x^n", x=X - 2, y=(X - 2) ** 8)
    assert result.params["n"]["value"] == 8


def test_a_guess_is_judged_only_by_properties_of_the_whole():
    spec = "data { target y }; model y = ?f(x); require { ?f > 0; y increasing in x }; guess y = CONST * x"
    (guess,) = run(spec, x=X, y=X**2).guesses
    assert [(check.property, check.holds) for check in guess.checks] == [("y increasing in x", True)]


def test_a_negative_target_under_an_even_power_is_refused():
    with pytest.raises(udsr_dsl.DataError, match="positive root"):
        run("data { target v }; param a; model v^2 = a * x", x=X, v=-np.sqrt(3 * X))


def test_parity_about_an_offset_zero_is_refused():
    with pytest.raises(udsr_dsl.SpecError, match="degC"):
        udsr_dsl.compile("data { target y : K; input x : degC }; require { y even in x }")
