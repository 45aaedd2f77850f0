"""What is listed beside the chosen formula: near-ties and guesses."""

import pytest
from audits import audited, values
from searches import assert_formula, table

SINES = "data { target y }; library { sin tanh atan }; constraints { length 1..2 }"


def test_formulas_that_the_data_cannot_tell_apart_are_near_ties():
    result = audited(SINES, table("tanh(x)", 30, noise=0.01, x=(0, 0.4)), 100)
    assert {result.best.text, *(tie.text for tie in result.near_ties)} >= {"tanh(x)", "atan(x)"}
    assert all(0 <= tie.bits - result.best.bits <= 6 for tie in result.near_ties)


def test_a_clear_winner_has_no_near_tie():
    result = audited(SINES, table("tanh(x)", 30, noise=0.01, x=(0, 3)), 100)
    assert (result.best.text, result.near_ties) == ("tanh(x)", ())


def test_a_guess_seeds_the_search():
    truth = "1.5*sin(7.3*x)*exp(-0.4*x) + z/(0.8 + x)"
    spec = "data { target y }; library { + * / sin exp CONST }; param w = 7"
    guess = "guess y = CONST * sin(w * x) * exp(CONST * x) + z / (CONST + x)"
    result = audited(f"{spec}; {guess}", table(truth, x=(0, 3), z=(1, 2)), 100)
    assert_formula(result.best.text, truth, x=(0, 6), z=(1, 2))


def test_guesses_are_listed_in_order_and_one_outside_the_rules_is_never_chosen():
    spec = "data { target y }; library { + * CONST }; constraints { length 1..5 }"
    result = audited(
        f"{spec}; guess y = exp(CONST * x); guess y^2 = CONST * x", table("exp(0.7*x)", x=(1, 2)), 300
    )
    assert [guess.r2 > 0.999999 for guess in result.guesses] == [True, False]
    assert not any("exp" in model.text for model in result.front)


def test_a_guess_that_fails_a_property_is_listed_as_failing_and_not_chosen():
    spec = "data { target y; input x in 0..10 }; library { + * exp CONST }; constraints { length 1..6 }"
    data = table("3 - x", noise=0.01, x=(0, 1))
    result = audited(f"{spec}; require {{ y > 0 }}; guess y = CONST + CONST * x", data, 500)
    assert [(check.property, check.holds) for check in result.guesses[0].checks] == [("y > 0", False)]
    assert all(check.holds for model in result.front for check in model.checks)
    assert result.guesses[0].r2 > result.best.r2


def test_a_guess_that_is_undefined_on_the_data_is_noted():
    result = audited(f"{SINES}; guess y = log(-x)", table("sin(x)", x=(1, 2)))
    assert result.guesses == ()
    assert any("guess" in note for note in result.notes)


def test_a_guess_beside_a_plain_fit_has_its_own_params_in_declared_units():
    data = table("2*x + 1", x=(1, 5)) | {"run": ["a", "b"] * 50}
    spec = "data { target y : km; input x : h; group run }; param v : m/s; param d : m per group"
    result = audited(f"{spec}; model y = v * x; guess y = v * x + d", data)
    assert values(result.guesses[0]) == pytest.approx([2 / 3.6, 1000, 1000])
    assert list(result.params) == ["v"]
