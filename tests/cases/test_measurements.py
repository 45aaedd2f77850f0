"""Scatter, uncertain inputs and stated errors that are wrong: the numbers, their errors, and what is said."""

from dataclasses import replace

import numpy as np
import pytest
from audits import audited, errors, least_squares, values
from benchmarks.calibration import CASES, trials
from numpy.testing import assert_allclose
from scipy import optimize
from searches import table

import udsr_dsl
from udsr_dsl.errors import DataError, SpecError
from udsr_dsl.formulas.results.summary import remarks

LINE = "param a, b; model y = a * x + b"
SIGMA = "data { target y; sigma dy }"


def fit(spec, columns, **options):
    return udsr_dsl.compile(spec).run(columns, evaluations=2, seed=0, **options)


def blurred(rows, scatter=0.0):
    """y = 2x + 1, where plain least squares finds a slope of about 1.65."""
    rng = np.random.default_rng(0)
    x, dx, dy = rng.exponential(2, rows), rng.uniform(0.6, 1.2, rows), rng.uniform(0.2, 0.6, rows)
    y = 2 * x + 1 + rng.normal(0, np.hypot(dy, scatter))
    return {"x": x + rng.normal(0, dx), "y": y, "dx": dx, "dy": dy}


@pytest.mark.parametrize(
    "name", ["sigma, 3 times too small", "sigma, with scatter", "sigma of x alone", "relative with outliers"]
)
@pytest.mark.usefixtures("no_inquiry")
def test_a_sample_of_the_calibration_benchmark(name):
    found = trials(CASES[name], 16)
    pulls = np.array([*found["a"], *found["b"], *found["scatter"]])
    assert 0.6 < np.sqrt(np.mean(pulls**2)) < 1.45
    assert all(found["named"]) and not any(found["false"])


def test_with_both_errors_known_a_line_is_that_of_total_least_squares():
    data = blurred(200)
    x, y, dx, dy = data.values()
    model = audited(f"data {{ target y; sigma dy, dx of x }}; {LINE}", data, 2, dy**-2).best
    best = optimize.least_squares(lambda p: (y - p[0] * x - p[1]) / np.hypot(dy, p[0] * dx), [2, 1])
    assert_allclose(values(model), best.x, 1e-3)
    assert model.chi2 == pytest.approx(2 * best.cost, 1e-3)


@pytest.mark.parametrize("form", [LINE, "library { LINEAR(monomials(inputs, degree = 1)) }"])
def test_an_uncertain_input_dilutes_neither_a_fit_nor_a_search(form, tmp_path):
    spec = f"data {{ target y; sigma dy, dx of x }}; noise gaussian with scatter; {form}"
    result = fit(spec, blurred(1_500, scatter=1.5), out=tmp_path / "run")
    assert np.diff(result.predict({"x": [0.0, 1]})) == pytest.approx(2, abs=0.1)
    scatter = result.to_dict()["noise"]["scatter"]
    assert abs(scatter["value"] - 1.5) < 3 * scatter["error"] < 0.3
    assert udsr_dsl.load_result(tmp_path / "run").noise == result.noise


def test_scatter_is_in_the_unit_of_the_target_and_an_error_in_that_of_its_input():
    data = blurred(100, scatter=1.5)
    noise = "noise gaussian with scatter; param a : ?, b : ?; model y = a * x + b"
    plain = fit(f"data {{ target y : m; input x : m; sigma dy, dx of x }}; {noise}", data)
    data |= {"dx": 10 * data["dx"]}
    mixed = fit(f"data {{ target y : km; input x : cm; sigma dy; sigma dx : mm of x }}; {noise}", data)
    assert mixed.noise.scatter.value == pytest.approx(plain.noise.scatter.value, 1e-3)
    assert any(note.startswith("Beyond the stated errors") and note.endswith(" km.") for note in mixed.notes)


def test_without_stated_errors_the_scatter_is_that_of_the_residuals():
    data = table("2*x + 1", 50, noise=0.3, x=(0, 5))
    scatter = fit(f"data {{ target y }}; noise gaussian with scatter; {LINE}", data).noise.scatter
    deviation = np.sqrt(least_squares([data["x"], 1], data["y"])[2] / 48)
    assert scatter.value == pytest.approx(deviation)
    assert scatter.error == pytest.approx(deviation / np.sqrt(2 * 48), 0.1)


@pytest.mark.parametrize(
    ("stated", "words", "widened"),
    [(0.1, "do not explain the scatter", True), (0.3, None, False), (1, "less than their stated", False)],
)
def test_stated_errors_are_held_against_the_residuals(stated, words, widened):
    data = table("2*x + 1", 80, noise=0.3, x=(0, 5)) | {"dy": np.full(80, stated)}
    result = fit(f"{SIGMA}; {LINE}", data)
    _, covariance, chi2 = least_squares([data["x"], 1], data["y"], data["dy"])
    assert_allclose(errors(result.best), np.sqrt(np.diag(covariance) * (chi2 / 78 if widened else 1)))
    assert [words in note for note in result.notes if "χ²" in note] == [True] * bool(words)


@pytest.mark.parametrize("stated", [0.1, 0.3])
def test_what_stated_errors_do_not_explain_is_not_called_noise(stated):
    data = table("2*x", 300, noise=0.3, x=(0, 5)) | {"dy": np.full(300, stated)}
    said = " ".join(remarks(replace(fit(f"{SIGMA}; {LINE}", data), stopped="noise")))
    assert ("only noise" in said, "do not explain the scatter" in said) == (stated == 0.3, stated == 0.1)


@pytest.mark.parametrize(
    ("spec", "place", "words"),
    [
        ("data { target y; input x; sigma d of xx }", "xx", "neither a target nor an input"),
        ("data { target y; input x; sigma d of k }; param k; model y = k*x", "k", "neither a target"),
        ("data { target y; input x; sigma d of x, e of x }", "e", "has one sigma"),
        ("data { target y : m; input x : s; sigma d : m of x }", "m", "but `x` is time"),
        ("data { target y }; noise poisson with scatter", "scatter", "no room for scatter"),
        ("data { target y; sigma d of x }; noise poisson", "poisson", "sets the error of each row"),
        ("data { target y; sigma d of y }; noise relative", "relative", "sets the error of each row"),
        ("use kernels; data { target y; sigma d of x }", "x", "of the target only"),
    ],
)
def test_statements_that_make_no_sense(spec, place, words):
    with pytest.raises(SpecError) as refused:
        udsr_dsl.compile(spec)
    (fault,) = refused.value.diagnostics
    assert (fault.span.text, words in fault.message) == (place, True)


def test_an_input_may_be_exact_on_some_rows_but_its_error_is_never_negative():
    spec, data = f"data {{ target y; sigma dx of x; ignore dy }}; {LINE}", blurred(30)
    data["dx"][:5] = 0
    assert np.isfinite(errors(fit(spec, data).best)).all()
    data["dx"][7] = -1
    with pytest.raises(DataError, match='"dx" is negative on'):
        fit(spec, data)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.usefixtures("no_inquiry")
def test_noise_with_an_even_and_a_relative_part_gets_the_errors_that_its_true_sizes_give(seed):
    x = np.linspace(0, 12, 400)
    slopes = np.c_[np.exp(-x / 2.5), 200 * x / 2.5**2 * np.exp(-x / 2.5)]
    sizes = np.hypot(0.08 * 200 * slopes[:, 0], 3)
    data = {"x": x, "y": 200 * slopes[:, 0] + np.random.default_rng(seed).normal(0, sizes)}
    model = "data { target y }; param a = 150, b = 2; model y = a * exp(-x / b)"
    plain, auto = fit(model, data), fit(f"{model}; noise auto", data)
    right = np.linalg.norm(np.linalg.pinv(slopes) * sizes, axis=1)
    assert_allclose(errors(auto.best), right, rtol=0.25)
    assert errors(plain.best)[0] < 0.65 * right[0]
    assert any("times too small" in note for note in plain.notes)
    assert any("errors allow for that" in note for note in auto.notes)


@pytest.mark.usefixtures("no_inquiry")
def test_even_noise_keeps_the_errors_of_least_squares_under_auto():
    for seed in range(5):
        data, model = table("2*x + 1", 60, 0.2, seed, x=(0, 9)), f"data {{ target y }}; {LINE}"
        plain, auto = fit(model, data), fit(f"{model}; noise auto", data)
        assert_allclose(errors(auto.best), errors(plain.best), rtol=1e-6)
        assert not any("scatter" in note for note in (*plain.notes, *auto.notes))
