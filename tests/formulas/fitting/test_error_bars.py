"""Values, standard errors and chi-square of stated models, against closed forms and SciPy."""

import numpy as np
import pytest
from audits import audited, deviance, errors, flags, least_squares, values
from numpy.testing import assert_allclose
from scipy import optimize
from searches import table

pytestmark = pytest.mark.usefixtures("no_inquiry")

LINE = "param a, b\nmodel y = a * x + b"


def line(rows=30):
    return table("2*x + 1", rows, noise=0.1, x=(1, 5))


def uneven(rows=30):
    return np.random.default_rng(5).uniform(0.05, 0.3, rows)


def assert_fit(model, best, covariance, rtol=1e-6):
    assert_allclose(values(model), best, rtol)
    assert_allclose(errors(model), np.sqrt(np.diag(covariance)), 10 * rtol)
    assert_allclose(model.covariance, covariance, 10 * rtol, 1e-9 * np.abs(covariance).min() + 1e-14)


@pytest.mark.parametrize("rows", [3, 30, 12_000])
def test_without_sigma_the_residuals_set_the_errors(rows):
    data = line(rows)
    result = audited(f"data {{ target y }}\n{LINE}", data, 4)
    best, covariance, _ = least_squares([data["x"], 1], data["y"])
    assert_fit(result.best, best, covariance)
    assert (result.best.chi2, result.best.dof) == (None, None)
    assert [result.params["a"][key] for key in ("value", "error")] == pytest.approx(
        [best[0], covariance[0, 0] ** 0.5]
    )


def test_as_many_rows_as_params_leave_no_error():
    result = audited(f"data {{ target y }}\n{LINE}", line(2))
    assert [entry["error"] for entry in result.params.values()] == [None, None]


@pytest.mark.parametrize("scale", [1, 1e6])
def test_weights_are_relative_and_a_weight_of_zero_drops_its_row(scale):
    data, weights = line(), scale * np.r_[0, 0, uneven(28)]
    data["y"][:2] = 1e3
    result = audited(f"data {{ target y; weight w }}\n{LINE}", data | {"w": weights}, weights=weights)
    best, covariance, chi2 = least_squares([data["x"][2:], 1], data["y"][2:], weights[2:] ** -0.5)
    assert_fit(result.best, best, covariance * chi2 / 26)


def test_a_weight_multiplies_the_squares_that_sigma_scales():
    data = line() | {"dy": uneven(), "w": np.resize([1.0, 4.0], 30)}
    sigma = data["dy"] / np.sqrt(data["w"])
    result = audited(f"data {{ target y; sigma dy; weight w }}\n{LINE}", data, weights=sigma**-2)
    best, covariance, chi2 = least_squares([data["x"], 1], data["y"], sigma)
    assert_fit(result.best, best, covariance)
    assert (result.best.chi2, result.best.dof) == (pytest.approx(chi2), 28)


@pytest.mark.parametrize(
    ("target", "sigma", "per_target", "slope", "level", "declared"),
    [
        ("km", ": m", 1000, "m/s", "mm", lambda a, b: (a / 3.6, b * 1e6)),
        ("degC", ": mK", 1000, "K/min", "K", lambda a, b: (a / 60, b + 273.15)),
        ("degF", "", 1, "degC/h", "degC", lambda a, b: (a / 1.8, (b - 32) / 1.8)),
        ("percent", ": 1", 0.01, "1/h", "1", lambda a, b: (a / 100, b / 100)),
    ],
)
def test_sigma_and_params_in_other_units(target, sigma, per_target, slope, level, declared):
    data = line() | {"dy": uneven() * per_target}
    spec = (
        f"data {{ target y : {target}; input x : h; sigma dy {sigma} }}\nparam a : {slope}; param b : {level}"
    )
    result = audited(f"{spec}\nmodel y = a * x + b", data, weights=uneven() ** -2)
    best, covariance, chi2 = least_squares([data["x"], 1], data["y"], uneven())
    factors = np.subtract(declared(1, 1), declared(0, 0))
    assert_fit(result.best, declared(*best), covariance * np.outer(factors, factors))
    assert result.best.chi2 == pytest.approx(chi2)
    assert [constant.unit for constant in result.best.constants] == [slope, level]


def test_relative_noise_weighs_each_row_by_its_size():
    data = table("3*x**2 + 0.5", 40, x=(0.1, 30))
    data["y"] = data["y"] * np.random.default_rng(1).normal(1, 0.02, 40)
    spec = "data { target y }; noise relative; param a, b; model y = a * x^2 + b"
    model = audited(spec, data, weights=data["y"] ** -2).best
    best, covariance, chi2 = least_squares([data["x"] ** 2, 1], data["y"], model.predict(data))
    assert_fit(model, best, covariance * chi2 / 38, 1e-4)


def test_a_curve_agrees_with_scipy():
    data = table("5*exp(-0.8*x) + 1", noise=uneven(100), x=(0, 6)) | {"dy": uneven(100)}
    spec = "data { target y; sigma dy }; param a, k, c; model y = a * exp(-k * x) + c"
    best, covariance = optimize.curve_fit(
        lambda x, a, k, c: a * np.exp(-k * x) + c,
        data["x"],
        data["y"],
        [5, 1, 1],
        data["dy"],
        True,
        ftol=1e-14,
    )
    assert_fit(audited(spec, data, weights=data["dy"] ** -2).best, best, covariance, 1e-5)


def test_counts_with_zeros_get_the_greatest_likelihood():
    x = np.linspace(0, 8, 60)
    y = np.random.default_rng(2).poisson(20 * np.exp(-0.7 * x)).astype(float)
    assert (y == 0).sum() > 10
    spec = "data { target y }; noise poisson; param a, k; model y = a * exp(-k * x)"
    model = audited(spec, {"x": x, "y": y}).best
    k = optimize.brentq(lambda k: np.average(x, weights=np.exp(-k * x)) - np.average(x, weights=y), 0.1, 3)
    a = y.sum() / np.exp(-k * x).sum()
    mean = a * np.exp(-k * x)
    slopes = np.stack([mean / a, -x * mean])
    assert_fit(model, [a, k], np.linalg.inv(slopes / mean @ slopes.T), 1e-5)
    assert (model.chi2, model.dof) == (pytest.approx(deviance(y, mean)), 58)


def test_a_prior_is_one_more_measurement():
    data = line() | {"dy": uneven()}
    spec = "data { target y : m; input x : s; sigma dy }; param a = 190 +- 2 : cm/s; param b : m"
    model = audited(f"{spec}; model y = a * x + b", data, weights=uneven() ** -2).best
    design = [np.r_[data["x"] / 100, 1], np.r_[np.ones(30), 0]]
    best, covariance, _ = least_squares(design, np.r_[data["y"], 190], np.r_[uneven(), 2])
    assert_fit(model, best, covariance)


def test_without_sigma_a_prior_is_weighed_against_the_scatter():
    data = line(200)
    model = audited("data { target y }; param a = 1.98 +- 0.006; param b; model y = a * x + b", data).best
    sigma = np.r_[np.full(200, np.std(data["y"] - model.predict(data))), 0.006]
    design = [np.r_[data["x"], 1], np.r_[np.ones(200), 0]]
    best, covariance, _ = least_squares(design, np.r_[data["y"], 1.98], sigma)
    assert_allclose(values(model), best, atol=2e-4)
    assert_allclose(errors(model), np.sqrt(np.diag(covariance)), 0.02)


def test_a_prior_settles_what_the_data_cannot():
    data = table("6*x", 30, noise=uneven(), x=(1, 5)) | {"dy": uneven()}
    spec = "data { target y; sigma dy }; param a = 2 +- 0.1; param b; model y = a * b * x"
    model = audited(spec, data, weights=uneven() ** -2).best
    assert_allclose([values(model)[0], errors(model)[0]], [2, 0.1], 1e-5)
    assert flags(model) == [None, None]


@pytest.mark.parametrize(("bounds", "held", "side"), [("0..1.5", 1.5, "upper"), ("2.5..inf", 2.5, "lower")])
def test_a_param_at_a_bound_is_flagged_and_the_rest_are_fitted_around_it(bounds, held, side):
    data = line()
    model = audited(f"data {{ target y }}; param a in {bounds}; param b; model y = a * x + b", data).best
    best, covariance, _ = least_squares([np.ones(30)], data["y"] - held * data["x"])
    assert_allclose(values(model), [held, *best])
    assert_allclose(errors(model), [np.nan, covariance[0, 0] ** 0.5])
    assert flags(model) == [f"at its {side} bound", None]


@pytest.mark.parametrize("slope", ["p * q", "p + q", "p / q", "exp(p) * q"])
def test_numbers_that_only_count_together_are_flagged_and_spoil_no_other_error(slope):
    data = line()
    model = audited(f"data {{ target y }}; param p, q, b; model y = ({slope}) * x + b", data).best
    assert flags(model) == ["unidentifiable", "unidentifiable", None]
    assert errors(model)[2] == pytest.approx(least_squares([data["x"], 1], data["y"])[1][1, 1] ** 0.5)


def test_a_poorly_conditioned_fit_is_not_called_unidentifiable():
    data = table("0.02*(x - 2000)**2", 40, noise=0.1, x=(1990, 2020))
    model = audited("data { target y }; param a, b, c; model y = a * x^2 + b * x + c", data).best
    best, covariance, _ = least_squares([(data["x"] - 2005) ** n for n in (2, 1, 0)], data["y"])
    assert flags(model) == [None] * 3
    assert_allclose([values(model)[0], errors(model)[0]], [best[0], covariance[0, 0] ** 0.5], 1e-3)


@pytest.mark.parametrize(("groups", "each"), [(3, 20), (120, 3)])
def test_two_params_per_group_and_a_shared_one(groups, each):
    rng, member = np.random.default_rng(3), np.tile(np.arange(groups), each)
    x, z, labels = *rng.uniform(1, 5, (2, len(member))), [f"g{i}" for i in range(groups)]
    y = (
        rng.normal(2, 1, groups)[member] * x
        + rng.normal(5, 1, groups)[member]
        + 0.7 * z
        + rng.normal(0, 0.05, len(x))
    )
    spec = "data { target y; group run }; param a, b per group; param c; model y = a * x + b + c * z"
    result = audited(spec, {"x": x, "z": z, "run": np.array(labels)[member], "y": y}, 4)
    design = [z, *(x * (member == i) for i in range(groups)), *(member == i for i in range(groups))]
    best, covariance, _ = least_squares(design, y)
    entries = [result.params["c"], *(result.params[name][label] for name in "ab" for label in labels)]
    assert_allclose([entry["value"] for entry in entries], best, 1e-6)
    assert_allclose([entry["error"] for entry in entries], np.sqrt(np.diag(covariance)), 1e-6)


def test_a_group_with_too_few_rows_is_flagged_alone():
    data = line(21) | {"run": np.array(["many"] * 20 + ["lone"])}
    params = audited("data { target y; group run }; param a, b per group; model y = a * x + b", data).params
    assert [params["a"][label]["flag"] for label in ("many", "lone")] == [None, "unidentifiable"]
    covariance = least_squares([data["x"][:20], 1], data["y"][:20])[1]
    assert params["a"]["many"]["error"] == pytest.approx(covariance[0, 0] ** 0.5)


def test_a_per_group_param_stays_in_its_own_unit_and_within_its_bounds():
    data = table("2*x", 30, x=(1, 5)) | {"run": np.resize([7, 8, 9], 30)}
    data["y"] = data["y"] + np.resize([10, 25, 60], 30)
    spec = "data { target y : degC; input x : ms; group run }; param b : degF in 0..100 per group"
    params = audited(f"{spec}; const a = 2000 : K/s; model y = a * x + b", data).params["b"]
    assert {label: entry["value"] for label, entry in params.items()} == pytest.approx(
        {"7": 50, "8": 77, "9": 100}
    )
    assert params["9"]["flag"] == "at its upper bound"
