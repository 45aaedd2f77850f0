"""`powers` finds laws with awkward constants, and obeys the spec while it does."""

import numpy as np
import pytest
import sympy
from audits import audited
from plain_rules import broken
from plain_trees import from_text, from_tokens
from searches import assert_formula, outcome, search, table

ALONE = "use standard; pipeline { powers(share = 1) }"
BOX = {"a": (1, 4), "b": (1, 4)}


@pytest.mark.parametrize(
    ("truth", "ranges"),
    [
        ("3.7e-19 * a**1.31 / b**0.44", {"a": (1e8, 1e9), "b": (1e-4, 1e-3)}),
        ("a / sqrt(1 + 0.37 * b**2 / a)", BOX),
        ("2.2e7 * b * exp(-913 / a)", {"a": (200, 400), "b": (1, 4)}),
        ("a**2 * cos(b) + 0.3 * a", {"a": (-3, 3), "b": (-3, 3)}),
        ("sqrt(a**2 + 0.7 * b**2)", {"a": (-3, 3), "b": (-3, 3)}),
    ],
)
@pytest.mark.usefixtures("short_look")
def test_a_law_is_recovered_beyond_its_data(truth, ranges):
    result = search(ALONE, table(truth, 200, **ranges), 150_000)
    assert result.stopped == "exact"
    assert_formula(
        result.best.text, truth, **{name: (low, 1.5 * high) for name, (low, high) in ranges.items()}
    )


def test_exponents_are_rounded_under_noise_and_idle_inputs_dropped():
    columns = table("a**2 / sqrt(b)", 2_000, 0.2, **BOX, c=(1, 4), d=(1, 4))
    assert sympy.sympify(search(ALONE, columns, 10_000).best.text) == sympy.sympify("a**2 / sqrt(b)")


@pytest.mark.usefixtures("short_look")
def test_rows_where_an_input_is_zero_do_not_hide_a_fitted_exponent():
    x = np.linspace(0, 5, 60)
    spec = f"{ALONE}; library += {{ ^ }}"
    assert_formula(search(spec, {"x": x, "y": 2.5 * x**0.62}, 10_000).best.text, "2.5 * x**0.62", x=(0.1, 9))


@pytest.mark.parametrize(
    "rule", ["no / under sqrt", "at most 1 CONST", "length 1..9", "no a under sqrt", "at least 1 exp"]
)
@pytest.mark.usefixtures("no_inquiry")
def test_a_rule_that_the_truth_breaks_holds_for_all_that_is_listed(rule):
    columns = table("1.7 * a / sqrt(1 + 0.37 * b / a)", 100, **BOX)
    spec = f"use standard; pipeline {{ powers }}; constraints {{ {rule} }}"
    for model in search(spec, columns, 3_000).front:
        assert not broken(from_tokens(model.tokens), [rule]), model.text
        assert "under" not in rule or not broken(from_text(model.text), [rule]), model.text


def test_numbers_stay_in_their_range():
    spec = "library { * ^ CONST(range = 0..1) }; pipeline { powers }; data { target y }"
    result = audited(spec, table("0.5 * a**1.5 * b**0.3", 100, **BOX), 9_000)
    assert all(0 <= constant.value <= 1 for model in result.front for constant in model.constants)


@pytest.mark.usefixtures("short_look")
def test_under_units_an_exponent_goes_to_a_dimensionless_group():
    spec = f"{ALONE}; const g = 9.81 : m/s^2; data {{ target y : m/s; input h : km; input d : m }}"
    ranges = {"h": (0.1, 2), "d": (1, 30)}
    truth = "0.83 * sqrt(9.81 * d) * (1000 * h / d)**0.27"
    assert_formula(audited(spec, table(truth, 100, **ranges), 20_000).best.text, truth, **ranges)


@pytest.mark.usefixtures("short_look")
def test_under_units_with_no_group_the_constant_is_still_fitted():
    spec = f"{ALONE}; data {{ target y : s; input l : m; input g : m/s^2 }}"
    ranges = {"l": (1, 3), "g": (2, 20)}
    result = audited(spec, table("6.1 * sqrt(l / g)", 50, **ranges), 9_000)
    assert_formula(result.best.text, "6.1 * sqrt(l / g)", **ranges)


def test_the_same_seed_gives_the_same_result():
    columns = table("a / (1 + b * a**2) + sin(b)", 300, 0.01, **BOX)
    first, second = (outcome(search("use standard", columns, 9_000).to_dict()) for _ in range(2))
    assert first == second
    assert first["evaluations"] == 9_000


@pytest.mark.parametrize("prior", ["require { y in 0..20 }", "constraints { at least 1 LINEAR }"])
@pytest.mark.usefixtures("no_inquiry")
def test_priors_that_turn_down_the_exact_form_leave_room_for_the_rest(prior):
    result = search(f"use standard; {prior}", table("a**2 * b", 300, a=(1, 3), b=(1, 3)), 30_000)
    assert result.best.r2 > 0.5


@pytest.mark.parametrize("seed", range(8))
def test_an_outlier_is_not_fitted_with_a_pole(seed):
    columns = table("a**2 * b", 300, seed=seed, a=(1, 3), b=(1, 3))
    columns["y"][17] *= 1.2
    result = search(ALONE, columns, 40_000, seed)
    grid = table("a**2 * b", 20_000, seed=99, a=(1, 3), b=(1, 3))
    np.testing.assert_allclose(result.predict(grid), grid["y"], 0.25)
