"""Runs on several targets, against SciPy and the laws behind simulated data."""

import json
import re

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import least_squares

import udsr_dsl

T = np.linspace(0.2, 8, 40)
DATA = "data { target a, b; input t }\n"
DECAY = "param tau, A, B; model a = A * exp(-t / tau); model b = B * (1 - exp(-t / tau))\n"
SMALL = "library { + - * / exp CONST }; pipeline { powers }\n"


def decay(seed=0, taus=(2.3, 2.3)):
    rng = np.random.default_rng(seed)
    a, b = 3.3 * np.exp(-T / taus[0]), 470 * (1 - np.exp(-T / taus[1]))
    return {"t": T, "a": rng.normal(a, 0.03), "b": rng.normal(b, 12)}


def run(spec, data, evaluations=12):
    return udsr_dsl.compile(spec).run(data, evaluations=evaluations, seed=0, jobs=1)


def reference(data, errors):
    """SciPy's values and errors of tau, A and B, and the residuals and leverages of each target."""

    def residuals(x):
        a, b = x[1] * np.exp(-T / x[0]), x[2] * (1 - np.exp(-T / x[0]))
        return np.nan_to_num(np.r_[(data["a"] - a) / errors[0], (data["b"] - b) / errors[1]])

    fit = least_squares(residuals, [2, 3, 400], "3-point", xtol=1e-14, ftol=1e-14)
    covariance = np.linalg.inv(fit.jac.T @ fit.jac)
    leverages = np.diag(fit.jac @ covariance @ fit.jac.T)
    return fit.x, np.sqrt(np.diag(covariance)), fit.fun.reshape(2, -1), leverages.reshape(2, -1)


@pytest.mark.parametrize("stated", ["", "a", "ab"])
def test_shared_params_get_the_joint_fit_with_each_targets_own_noise(stated):
    data = decay() | {"ea": np.full(40, 0.03), "eb": np.full(40, 12.0)}
    data["b"][:25] = data["eb"][:25] = np.nan
    sigmas = "".join(f"data {{ sigma e{name} of {name} }}\n" for name in stated)
    result, errors = run(DATA + DECAY + sigmas, data), np.array([0.03, 12])
    for _ in range(20):
        values, spreads, residuals, leverages = reference(data, errors)
        found = errors * np.sqrt((residuals**2).sum(axis=1) / ([40, 15] - leverages.sum(axis=1)))
        errors = np.where([name in stated for name in "ab"], errors, found)
    assert [result.params[name]["value"] for name in ("tau", "A", "B")] == pytest.approx(values, 1e-4)
    assert [result.params[name]["error"] for name in ("tau", "A", "B")] == pytest.approx(spreads, 1e-2)
    assert not any("left out" in note or "disagree" in note for note in result.notes)


def test_the_printed_equations_are_the_predictions():
    result = run(DATA + DECAY, data := decay())
    report = json.loads(json.dumps(result.to_dict()))
    printed = [sp.lambdify("t", sp.sympify(report["equations"][name]))(T) for name in "ab"]
    np.testing.assert_allclose(result.predict(data), np.transpose(printed))
    assert report["targets"]["b"]["rmse"] == pytest.approx(np.sqrt(np.mean((data["b"] - printed[1]) ** 2)))
    assert report["fitted_together"] == [["a", "b"]]


def test_targets_that_disagree_on_a_param_say_so():
    (note,) = [note for note in run(DATA + DECAY, decay(taus=(2.3, 1.5))).notes if "disagree" in note]
    assert re.search(r"tau would be 2\.[23]\d* for a, 1\.[45]\d* for b", note)


def test_a_prior_that_a_target_rejects_is_named():
    notes = run(DATA + DECAY.replace("tau, A, B", "tau, A; param B in 0..400"), decay()).notes
    assert [note[:3] for note in notes if "The data reject `param B in 0..400`" in note] == ["b: "]


def test_a_shared_hole_is_one_function():
    spec = f"{DATA}{SMALL}param tau; model a = CONST * ?f(t / tau); model b = CONST * (1 - ?f(t / tau))"
    result, far = run(spec, decay(), 12_000), np.array([0, 3, 20])
    law = np.c_[3.3 * np.exp(-far / 2.3), 470 * (1 - np.exp(-far / 2.3))]
    np.testing.assert_allclose(result.predict({"t": far}) / [3.3, 470], law / [3.3, 470], atol=0.02)
    assert list(result.to_dict()["holes"]) == ["f"]


def test_a_target_without_a_model_is_searched_beside_one_with():
    data = {"t": T, "a": 2.5 * T, "b": np.where(T > 5, T**2, np.nan)}
    result = run(
        f"{DATA}param k; model a = k * t; library {{ + * }}; constraints {{ length 1..3 }}", data, 99
    )
    assert result.equations["b"] == sp.sympify("t**2")
    assert (list(result.params), result.params["k"]["value"]) == (["k"], pytest.approx(2.5))


def test_each_model_needs_only_its_own_inputs_and_its_own_rows():
    below, field = T < 4, np.linspace(1, 2, 40)
    data = {
        "t": T,
        "h": np.where(below, np.nan, field),
        "a": np.where(below, 2 * np.sqrt(abs(4.1 - T)), np.nan),
        "b": np.where(below, np.nan, field * np.log(abs(T - 3.9))),
    }
    models = "model a = CONST * sqrt(c + 0.1 - t); model b = h * log(t - c + 0.1)"
    result = run(f"data {{ target a, b }}; param c = 3.95; {models}", data)
    assert result.params["c"]["value"] == pytest.approx(4)
    assert np.isnan(result.predict(data)).tolist() == np.c_[T > 4.1, below].tolist()


def test_units_are_each_targets_own():
    data = decay()
    plain = run(DATA + DECAY, data)
    spec = DECAY.replace("tau, A, B", "tau : s; param A : V; param B : ?")
    result = run("data { target a : mV; target b : kPa; input t : min }\n" + spec, data)
    np.testing.assert_allclose(result.predict(data), plain.predict(data), 1e-4)
    assert result.params["tau"]["error"] == pytest.approx(60 * plain.params["tau"]["error"], 1e-2)
    assert result.params["B"]["unit"] == "kPa"


def test_a_requirement_may_bind_two_targets():
    spec = f"{DATA}{DECAY}require {{ 100 * a + b <= 440 }}"
    result = run(spec, decay(), 4)
    assert 439 < (result.predict({"t": np.linspace(0.2, 8, 99)}) @ [100, 1]).max() <= 440 + 1e-9
    assert any("binds" in note for note in result.notes)
    with pytest.raises(udsr_dsl.SearchError, match="`b = 1 at t = 0` fails"):
        run(f"{DATA}{DECAY}require {{ b = 1 at t = 0 }}", decay(), 2)


def test_groups_and_holdout():
    labels, rng = np.array(list("pqrs") * 10), np.random.default_rng(0)
    size = np.tile([1.0, 2, 3, 4], 10)
    a, b = rng.normal([size * np.exp(-T / 2), size**2 * T / 2], 0.01)
    data = {"t": T, "g": labels, "a": a, "b": np.where(labels == "p", np.nan, b)}
    spec = "data { group g }; param k; param A, B per group; model a = A * exp(-k * t); model b = B * k * t"
    result = run(f'{DATA}{spec}; holdout group "s"', data)
    assert [list(result.params[name]) for name in "AB"] == [["p", "q", "r"], ["q", "r"]]
    assert result.params["B"]["r"]["value"] == pytest.approx(9, 0.02)
    assert [one.best.held_out.rmse < 0.02 for one in result.targets.values()] == [True, True]
    assert np.isnan(result.predict({"t": [1, 1], "g": ["p", "q"]})).tolist() == [
        [False, True],
        [False, False],
    ]


def test_a_target_is_predicted_for_a_group_that_the_other_determines():
    size, labels = np.tile([1.0, 3.0], 20), np.array(["p", "q"] * 20)
    a, b = np.random.default_rng(0).normal([size * T, size * T**2], 0.01)
    data = {"t": T, "g": labels, "a": a, "b": np.where(labels == "p", b, np.nan)}
    result = run(DATA + "data { group g }; param A per group; model a = A * t; model b = A * t^2", data)
    lower, upper = result.interval({"t": [2.0], "g": ["q"]}, 0.999)
    assert 11.9 < lower[0, 1] < 12 < upper[0, 1] < 12.1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"b": np.r_[1.0, 2, [np.nan] * 38]}, r'1:18: error: the target "b" has a value in 2 of the rows'),
        ({"e": np.where(T > 7.9, -1.0, 1), "b": np.where(T > 7, T, np.nan)}, "not positive on row 40 "),
    ],
)
def test_bad_data_are_located(change, words):
    with pytest.raises(udsr_dsl.DataError, match=words):
        run(DATA + DECAY + "data { sigma e of b }", decay() | {"e": np.ones(40)} | change)


def test_outliers_and_scatter_are_each_targets_own():
    data = decay() | {"e": np.full(40, 3.0)}
    data["b"][:10], data["b"][30], data["a"][4] = np.nan, 9000, 5
    result = run(f"{DATA}{DECAY}data {{ sigma e of b }}; noise gaussian with scatter, outliers", data)
    a, b = (one.noise for one in result.targets.values())
    assert (a.outliers, b.outliers) == ((4,), (30,))
    assert (a.scatter.value, b.scatter.value) == (pytest.approx(0.03, 0.3), pytest.approx(11.6, 0.3))
    assert abs(result.params["tau"]["value"] - 2.3) < 3 * result.params["tau"]["error"] < 0.06


def test_a_search_chooses_the_kind_of_noise_for_each_target():
    rng, law = np.random.default_rng(0), np.exp(-T)
    data = {"t": T, "a": rng.normal(law, 0.03 * law), "b": rng.normal(5 * T * law, 0.02)}
    spec = DATA + SMALL + "noise auto; model a = ?f(t); model b = CONST * t * ?f(t)"
    spec += "; constraints { length 1..4 }"
    assert [one.noise.kind for one in run(spec, data, 2_000).targets.values()] == ["relative", "gaussian"]
