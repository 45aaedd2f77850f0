"""On few, noisy rows the choice is one that least squares supports, and no error is too tight."""

import numpy as np
import pytest
import sympy
from searches import search, table

import udsr_dsl

x = sympy.Symbol("x")


@pytest.mark.parametrize("seed", range(3))
def test_a_line_is_not_given_up_for_a_shorter_formula(seed):
    columns = table("1.7*x + 0.6", 24, 0.3, seed, x=(-2, 1))
    slope, offset = sympy.Poly(search("", columns, 6_000).expression, x).all_coeffs()
    best, covariance = np.polyfit(columns["x"], columns["y"], 1, cov=True)
    assert (abs(np.array([slope, offset], float) - best) < 3 * np.sqrt(np.diag(covariance))).all()


def test_a_slope_is_not_tied_to_an_offset_that_happens_to_be_near_it():
    columns = table("-2.7*log(x) - 3.4", 18, 0.25, x=(100, 600))
    result = search("library { + * log 1 CONST }; constraints { length 1..8 }", columns, 3_000)
    logarithms = [
        m for m in (result.best, *result.front, *result.near_ties) if m.expression.has(sympy.log(x))
    ]
    _, covariance = np.polyfit(np.log(columns["x"]), columns["y"], 1, cov=True)
    assert min(c.error for c in logarithms[0].constants) == pytest.approx(covariance[0, 0] ** 0.5, rel=0.01)


def test_a_doubling_sequence_with_a_floor():
    n = np.array([-1000, 0, 1, 2, 3, 4, 5, 6.0])
    y = (0.4 + 0.3 * 2**n) * (1 + np.random.default_rng(1).normal(0, 0.02, 8))
    found = search("noise relative", {"n": n, "y": y}, 30_000).predict({"n": [-20, 7, 8]})
    np.testing.assert_allclose(found, [0.4, 38.8, 77.2], rtol=0.1)


def test_a_power_law_in_six_columns_is_as_good_as_a_fit_to_its_logarithms():
    ranges = {"k": (0.1, 0.7), "D": (0.01, 0.1), "rho": (700, 1200), "v": (0.5, 5), "mu": (3e-4, 3e-3)}
    law = "k/D*0.023*(rho*v*D/mu)**0.8*(cp*mu/k)**0.4"
    columns = table(law, 60, **ranges, cp=(1500, 4200))
    columns["y"] *= 1 + np.random.default_rng(1).normal(0, 0.03, 60)
    wider = table(
        law, seed=2, **{name: (low / 2, high * 2) for name, (low, high) in ranges.items()}, cp=(750, 8400)
    )
    np.testing.assert_allclose(search("", columns, 50_000).predict(wider), wider["y"], rtol=0.15)


def test_a_snapped_number_has_its_free_value_and_shrinks_no_other_error(tmp_path):
    columns = table("2.37*(x + 2)", 100, 0.02, x=(1, 5))
    spec = udsr_dsl.compile("data { target y }; library { LINEAR([1, x]) }")
    result = spec.run(columns, evaluations=50, seed=0, jobs=1, out=tmp_path / "run")
    (slope, offset), covariance = np.polyfit(columns["x"], columns["y"], 1, cov=True)
    (factor,), (snapped,) = result.best.constants, result.best.snapped
    assert factor.error == pytest.approx(covariance[0, 0] ** 0.5, rel=1e-3)
    assert (snapped.value, snapped.free_value) == pytest.approx((2, offset / slope))
    assert 0 < snapped.error < 0.01
    assert any(f"{offset / slope:.3f}"[:4] in note for note in result.notes)
    assert udsr_dsl.load_result(tmp_path / "run").to_dict()["snapped"] == result.to_dict()["snapped"]


@pytest.mark.parametrize("seed", range(2))
def test_the_rates_of_two_decays_have_the_errors_of_the_free_fit(seed):
    t = np.linspace(0, 20, 100)
    y = (5 * np.exp(-1.3 * t) + 2 * np.exp(-0.17 * t)) * (1 + np.random.default_rng(0).normal(0, 0.02, 100))
    form = "CONST*exp(CONST*t) + CONST*exp(CONST*t)"
    free = search(f"noise relative; model y = {form}", {"t": t, "y": y}, 60).best
    found = search(f"noise relative; guess y = {form}", {"t": t, "y": y}, 50, seed).best

    def slow(model):
        return min(model.constants, key=lambda constant: abs(abs(constant.value) - 0.17))

    assert slow(found).error == pytest.approx(slow(free).error, rel=0.05)


def test_numbers_that_a_user_wrote_are_not_called_snapped():
    spec = "def rise(u) = u/(2 + u); library { rise * CONST }; constraints { length 1..4 }"
    best = search(spec, table("3.37*x/(2 + x)", 50, 0.01, x=(1, 5)), 200).best
    assert best.expression.has(x + 2)
    assert not best.snapped


def test_a_number_that_a_requirement_fixes_is_not_called_snapped():
    spec = "library { + 1 LINEAR([x]) }; constraints { length 1..3 }; require { y = 1 at x = 0 }"
    best = search(spec, table("1 + 0.37*x", 40, 0.01, x=(1, 5)), 50).best
    assert (best.expression.subs(x, 0), best.snapped) == (1, ())


def test_a_const_that_a_model_states_is_a_measurement():
    spec = "library { * }; constraints { length 1..3 }; model y = CONST * ?f(x)"
    (factor,) = search(spec, table("3*x**2", 40, 0.05, x=(1, 5)), 50).best.constants
    assert 0 < abs(factor.value - 3) < 4 * factor.error
