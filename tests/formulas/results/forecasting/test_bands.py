import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import udsr
from scipy import stats
from searches import write_csv

import udsr_dsl

TESTS = Path(__file__).parents[3]
X, NEW = np.linspace(1, 5, 20), np.array([0.5, 1, 3, 5, 9])
NOISE = np.random.default_rng(0).normal(size=len(X))
LINE = "param a, b; model y = a * x + b"


def fitted(spec, columns="", out=None, **data):
    text = f"data {{ target y; input x\n{columns} }}\n{spec}"
    return udsr_dsl.compile(text).run({"x": X} | data, evaluations=4, seed=0, jobs=1, out=out)


def by_the_book(design, y, new, errors=1.0, new_errors=1.0, known=False, coverage=0.95):
    """The bands of weighted linear regression, in the order of `ends`."""
    weighted = design / np.broadcast_to(errors, len(y))[:, None]
    numbers, (squares,), rank, _ = np.linalg.lstsq(weighted, y / errors)
    freedom = np.inf if known else len(y) - rank
    reach = stats.t.ppf((1 + coverage) / 2, freedom) * (1 if known else np.sqrt(squares / freedom))
    law = np.linalg.norm(new @ np.linalg.pinv(weighted), axis=1)
    wide = np.hypot(law, new_errors)
    return new @ numbers + reach * np.array([-wide, wide, -law, law])


def ends(bands):
    return np.array([bands.lower, bands.upper, bands.law_lower, bands.law_upper])


def line_by_the_book(y, **options):
    return by_the_book(np.vander(X, 2), y, np.vander(NEW, 2), **options)


@pytest.mark.parametrize(
    "spec",
    [
        LINE,
        "model y = CONST - CONST * x",
        "param a, b, c; model y = a * c * x + b",  # two have no error of their own
    ],
)
def test_a_line_has_the_bands_of_the_textbook(spec):
    y = 2 * X - 1 + 0.3 * NOISE
    result = fitted(spec, y=y)
    bands = result.bands({"x": NEW}, 0.8)
    np.testing.assert_allclose(ends(bands), line_by_the_book(y, coverage=0.8), rtol=1e-6)
    np.testing.assert_array_equal(result.interval({"x": NEW}, coverage=0.8), ends(bands)[:2])
    assert bands.extrapolated.tolist() == [True, False, False, False, True]


def test_a_param_in_another_unit_is_found_in_the_printed_formula():
    y = 2 * X + 20 + 0.3 * NOISE
    spec = "data { target y : degC; input x : min }; param a : K/h; param b : degF; model y = a * x + b"
    result = udsr_dsl.compile(spec).run({"x": X, "y": y}, evaluations=4, seed=0)
    np.testing.assert_allclose(ends(result.bands({"x": NEW})), line_by_the_book(y), rtol=1e-6)


def test_a_soft_prior_narrows_the_band():
    y = 2 * X + 0.3 * NOISE
    free, told = (
        fitted(f"param a {prior}; model y = a * x", y=y).bands({"x": NEW}) for prior in ("", "= 2 ± 0.001")
    )
    assert np.all(told.law_upper - told.law_lower < (free.law_upper - free.law_lower) / 10)


@pytest.mark.parametrize("role", ["sigma", "weight"])
def test_each_row_has_its_own_error_in_a_saved_run(role, tmp_path):
    errors, new_errors = 0.1 * X, np.array([0.1, 2, 0.3, 0.1, 1])
    y, power = 2 * X + errors * NOISE, 1 if role == "sigma" else -2
    fitted(LINE, f"{role} e", tmp_path / "run", y=y, e=errors**power)
    result = udsr_dsl.load_result(tmp_path / "run")
    expected = line_by_the_book(y, errors=errors, new_errors=new_errors, known=role == "sigma")
    np.testing.assert_allclose(ends(result.bands({"x": NEW, "e": new_errors**power})), expected, rtol=1e-6)
    unstated, usual = (ends(result.bands({"x": X} | more)) for more in ({}, {"e": errors**power}))
    np.testing.assert_allclose(unstated[1] - unstated[0], usual[1] - usual[0], rtol=0.15)
    with pytest.raises(udsr_dsl.DataError, match="'e' is negative on row 2"):
        result.interval({"x": [1, 2], "e": [1, -1]})


def test_errors_that_the_scatter_refutes_are_not_believed(tmp_path):
    y = 2 * X + 0.3 * NOISE
    fitted(LINE, "sigma e", tmp_path / "run", y=y, e=np.full(len(X), 0.03))
    done = udsr("predict", tmp_path / "run", write_csv(tmp_path / "new.csv", {"x": NEW}), "--interval", 0.95)
    columns = pd.read_csv(io.StringIO(done.stdout))
    assert list(columns) == ["prediction", "lower", "upper", "law_lower", "law_upper", "extrapolated"]
    np.testing.assert_allclose(columns.to_numpy().T[1:5], line_by_the_book(y), rtol=1e-6)
    assert columns["extrapolated"].tolist() == [1, 0, 0, 0, 1]
    assert "2 rows, from line 2 on, lie outside" in done.stderr and "times what the stated" in done.stderr


def test_relative_noise_grows_with_the_prediction():
    result = fitted(f"noise relative; {LINE}", y=(2 * X + 1) * (1 + 0.05 * NOISE))
    errors = {"errors": result.predict({"x": X}), "new_errors": result.predict({"x": NEW})}
    expected = line_by_the_book((2 * X + 1) * (1 + 0.05 * NOISE), **errors)
    np.testing.assert_allclose(ends(result.bands({"x": NEW})), expected, rtol=1e-3)


def test_relative_noise_of_a_temperature_is_that_of_the_absolute_one():
    spec = "data { target y : %s; input x : 1 }; noise relative; param a : K; model y = a * x"
    y, new = 100 * X * (1 + 0.01 * NOISE), {"x": NEW}
    kelvin, celsius = (
        ends(udsr_dsl.compile(spec % unit).run({"x": X, "y": y - zero}, evaluations=4, seed=0).bands(new))
        + zero
        for unit, zero in (("K", 0), ("degC", 273.15))
    )
    np.testing.assert_allclose(celsius, kelvin, rtol=1e-6)


def test_outliers_do_not_widen_the_bands():
    y, sound = 2 * X + 0.1 * NOISE, np.arange(len(X)) != 7
    bands = fitted(f"noise gaussian with outliers; {LINE}", y=y + 9 * ~sound).bands({"x": NEW})
    expected = by_the_book(np.vander(X[sound], 2), y[sound], np.vander(NEW, 2))
    np.testing.assert_allclose(ends(bands), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("columns", "noise", "errors"),
    [
        ("sigma e", "noise gaussian with scatter", {"e": 0.1}),
        ("sigma e; sigma d of x", "", {"e": 0.1, "d": 0.15}),
        ("sigma d of x", "", {"d": 0.05}),
    ],
)
def test_every_source_of_noise_counts(columns, noise, errors):
    rng, x = np.random.default_rng(0), np.linspace(1, 5, 1000)
    stated = {name: np.full(len(x), error) for name, error in errors.items()}
    measured = {
        "x": rng.normal(x, errors.get("d", 0)),
        "y": rng.normal(2 * x, 0.1 if len(errors) > 1 else 0.3),
    }
    data = measured | stated
    lower, upper = fitted(f"{noise}\n{LINE}", columns, **data).interval(data, 0.8)
    assert np.mean((lower < data["y"]) & (data["y"] < upper)) == pytest.approx(0.8, abs=0.03)


def test_counts_have_whole_ends():
    x = np.linspace(1, 5, 2000)
    result = fitted("noise poisson; model y = CONST * x", x=x, y=np.random.default_rng(0).poisson(2 * x))
    expected = stats.poisson.interval(0.95, result.predict({"x": NEW}))
    np.testing.assert_array_equal(result.interval({"x": NEW}), expected)


def test_groups_share_what_they_have_in_common():
    runs, new_runs = np.arange(len(X)) % 3, np.array([2, 0, 1, 1, 2])
    y = 2 * X + runs + 0.3 * NOISE
    result = fitted("param b per group; param a; model y = a * x + b", "group run", y=y, run=runs)
    expected = by_the_book(np.c_[X, np.eye(3)[runs]], y, np.c_[NEW, np.eye(3)[new_runs]])
    np.testing.assert_allclose(ends(result.bands({"x": NEW, "run": new_runs})), expected, rtol=1e-6)
    assert np.isnan(result.interval({"x": [1, np.nan], "run": [None, 0]})).all()


@pytest.mark.parametrize(
    ("holes", "design"),
    [({"f": "2*x"}, lambda x: x[:, None]), ({}, lambda x: np.c_[x, x * np.log(x), np.ones(len(x))])],
)
def test_what_a_search_rounded_or_left_out_is_still_uncertain(holes, design):
    result = fitted("model y = 2 * x", y=(y := 2.0001 * X + 0.003 * NOISE))
    assert np.ptp(ends(result.bands({"x": NEW}))[2:], axis=0).max() == 0
    searched = replace(result, best=replace(result.best, tokens=("x",), holes=holes), front=())
    expected = by_the_book(design(X), y, design(NEW))
    np.testing.assert_allclose(ends(searched.bands({"x": NEW})), expected, atol=1e-5)


def test_bands_widen_where_rivals_disagree():
    y, new = X + 0.3 * NOISE, {"x": [3.0, 60.0]}
    alone = fitted("model y = CONST * x / 20 + 0", y=y).bands(new)
    result = fitted("model y = CONST * x / 20 + 0; guess y = CONST * sin(x / 20); guess y = CONST", y=y)
    both = result.bands(new)
    assert both.law_lower[1] < result.guesses[0].predict(new)[1] < 10 < 50 < alone.lower[1]
    np.testing.assert_allclose(ends(both)[:, 0], ends(alone)[:, 0], rtol=0.01)


def test_what_the_data_leave_open_has_no_narrow_band():
    result = fitted("model y = CONST * x + CONST * z", "input z", y=2 * X + 0.1 * NOISE, z=X)
    lower, upper = result.interval({"x": [3, 3], "z": [3, 4]})
    assert upper[0] - lower[0] < 1 < 1e4 < upper[1] - lower[1]
    assert np.isnan(fitted(LINE, x=[1, 2], y=[1, 3.1]).interval({"x": [1.5]})).all()


def test_a_run_of_format_1_has_bands():
    saved = TESTS / "runs" / "format-1"
    data = pd.read_csv(saved / "data.csv")
    bands = udsr_dsl.load_result(saved / "finished").bands(data)
    assert np.mean((bands.lower < data["Height (cm)"]) & (data["Height (cm)"] < bands.upper)) > 0.85
    assert np.all((bands.law_lower < bands.law_upper) & (bands.upper < 1.1 * bands.lower))


@pytest.mark.parametrize("level", [0, 1, 95, -0.5, "nan"])
def test_a_level_outside_0_to_1_is_refused(level):
    saved = TESTS / "runs" / "format-1"
    done = udsr("predict", saved / "finished", saved / "data.csv", "--interval", level)
    assert (done.exit_code, done.stdout) == (2, "") and "`--interval` must lie between 0 and 1" in done.stderr
    with pytest.raises(udsr_dsl.SpecError, match="between 0 and 1"):
        udsr_dsl.load_result(saved / "finished").interval(saved / "data.csv", level)


def test_the_level_applies_to_kernels_and_not_to_matrices():
    saved = udsr_dsl.load_result(folder := TESTS / "kernels" / "saved_run")
    new = folder / "expected.csv"
    columns = pd.read_csv(io.StringIO(udsr("predict", folder, new, "--interval", 0.5).stdout))
    np.testing.assert_allclose([columns["lower"], columns["upper"]], saved.interval(new, 0.5))
    done = udsr("predict", TESTS / "matrices" / "format1", new, "--interval", 0.5)
    assert done.exit_code == 2 and "does not apply" in done.stderr
