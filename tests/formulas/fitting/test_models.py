"""Stated forms: their starts, left sides, units, and LINEAR wherever it may stand."""

import numpy as np
import pytest
from audits import audited, errors, flags, least_squares, values
from numpy.testing import assert_allclose
from scipy import optimize
from searches import assert_formula, table

XZ = {"x": (0.5, 3), "z": (0.5, 2)}


@pytest.mark.parametrize(
    ("start", "model", "truth", "nearest"),
    [
        (-1, "exp(-x^2 / p^2)", "exp(-x**2/4)", -2),
        (1, "exp(-x^2 / p^2)", "exp(-x**2/4)", 2),
        (6, "sin(x + p)", "sin(x + 0.5)", 0.5 + 2 * np.pi),
        (-5, "sin(x + p)", "sin(x + 0.5)", 0.5 - 2 * np.pi),
    ],
)
def test_of_equal_optima_the_nearest_to_the_start_is_reported(start, model, truth, nearest):
    result = audited(
        f"data {{ target y }}; param p = {start}; model y = {model}", table(truth, noise=0.01, x=(0, 4))
    )
    assert result.params["p"]["value"] == pytest.approx(nearest, abs=0.02)


@pytest.mark.parametrize(("starts", "wanted"), [((0.2, 4), (0.3, 3)), ((4, 0.2), (3, 0.3))])
def test_interchangeable_params_keep_the_order_of_their_starts(starts, wanted):
    spec = "data {{ target y }}; param p = {}; param q = {}; model y = exp(-p * x) + exp(-q * x)".format(
        *starts
    )
    assert_allclose(values(audited(spec, table("exp(-0.3*x) + exp(-3*x)", x=(0, 5))).best), wanted)


def test_params_are_never_snapped():
    data = table("2.5*x", noise=0.1, x=(1, 5))
    spec = "data { target y }; param a; library { + * }; constraints { length 1..3 }"
    assert audited(spec, data, 200).params["a"]["value"] == pytest.approx(
        least_squares([data["x"]], data["y"])[0][0]
    )


@pytest.mark.parametrize(
    ("left", "undo"),
    [("log(y)", np.exp), ("y^2", np.sqrt), ("1 / y", lambda u: 1 / u), ("-y^3", lambda u: -np.cbrt(u))],
)
def test_a_transformed_left_side_keeps_the_residuals_of_the_target(left, undo):
    data = table("0", noise=0.01, x=(1, 3))
    data["y"] = data["y"] + undo(0.4 * data["x"] + 0.6)
    result = audited(f"data {{ target y }}; param a, b; model {left} = a * x + b", data)
    best, covariance = optimize.curve_fit(lambda x, a, b: undo(a * x + b), data["x"], data["y"], ftol=1e-14)
    assert_allclose([values(result.best), errors(result.best)], [best, np.sqrt(np.diag(covariance))], 1e-4)
    assert any("positive root" in note for note in result.notes) == (left == "y^2")


def test_a_rate_law_with_an_unknown_order_in_laboratory_units():
    data = table("4e5 * exp(-4e4 / (8.314*(T + 273.15))) * c**1.5", T=(10, 80), c=(1, 20))
    result = audited(
        """data { target y : mmol/(L*min); input c : mol/L; input T : degC }
        const R = 8.314 : J/(mol*K)
        param A : ?; param Q = 30 : kJ/mol; param n in 0..3
        model y = A * exp(-Q / (R * T)) * c^n""",
        data,
    )
    assert_allclose(values(result.best), [4e5, 40, 1.5], 1e-7)
    assert result.params["A"]["unit"] == "mmol/(L*min)"
    assert any("divided" in note and "mol/L" in note for note in result.notes)


def test_raw_columns_in_degrees_percent_and_milliseconds():
    truth = "1000 * 2*pi * sqrt(L/100/9.81) * (1 + (w*pi/180)**2/16) * (1 + 0.3*h/100)"
    ranges = {"L": (20, 200), "w": (5, 60), "h": (10, 90)}
    result = audited(
        """data { target y : ms; input L : cm; input w : deg; input h : percent }
        const g = 9.81 : m/s^2
        param wet
        model y = sqrt(L / g) * LINEAR([1, w, w^2]) * (1 + wet * h)""",
        table(truth, **ranges),
    )
    assert_formula(result.best.text, truth, **ranges)
    assert result.params["wet"]["value"] == pytest.approx(0.3)


PLACES = {
    "alone": ("model y = LINEAR([1, x, x^2, z])", "1.5 - 0.7*x**2"),
    "beside a param": ("param k; model y = LINEAR([1, x, x^2]) * exp(-k * z)", "(1.5 + 0.7*x)*exp(-1.3*z)"),
    "beside CONST": ("model y = LINEAR([1, x, x^2]) / (CONST + z)", "(1.5 + 0.7*x**2)/(0.4 + z)"),
    "added twice": (
        "model y = LINEAR([1, x, x^2]) + sin(z) * LINEAR([1, x, z])",
        "1.5*x + sin(z)*(0.3 + 0.7*z)",
    ),
    "in a ratio": ("model y = LINEAR([1, x, x^2]) / (1 + LINEAR([z, z^2]))", "(1.5 + 0.7*x)/(1 + 0.6*z**2)"),
    "multiplied": ("model y = LINEAR([1, x, x^2]) * LINEAR([1, z, z^2])", "(1.5 + 0.7*x)*(1 + 0.6*z**2)"),
    "under sin": ("model y = sin(LINEAR([1, x, z]))", "sin(1.3*x + 0.4)"),
    "under a square": ("model y = LINEAR([1, x, z])^2", "(1.3*x - 2.1*z)**2"),
    "under a left side": ("model log(y) = LINEAR([1, log(x), 1 / z])", "exp(0.3 - 1.7/z)*x**0.6"),
    "with a param in a term": ("param k; model y = LINEAR([1, x, exp(-k * x)])", "0.4 + 2.5*exp(-1.7*x)"),
    "with a fitted period": (
        "param P = 2; model y = LINEAR(fourier(x, period = P, order = 2))",
        "0.4 + 1.5*sin(2*pi*x/2.2)",
    ),
    "in a repeated hole": (
        "library { LINEAR(monomials(inputs, degree = 3)) }; model y = ?f(x) - 2 * ?f(z)",
        "1.5*x + 0.7*x**3 - 3*z - 1.4*z**3",
    ),
    "in a hole times itself": (
        "library { LINEAR(monomials(inputs, degree = 2)) }; model y = ?f(x) * ?f(z)",
        "(1.5 + 0.7*x)*(1.5 + 0.7*z)",
    ),
    "searched beside CONST": (
        "library { + / CONST LINEAR([1, x, x^2]) }; constraints { length 1..5; at most 1 LINEAR }",
        "(1.5 + 0.7*x**2)/(0.4 + z)",
    ),
    "searched under sin": (
        "library { * sin LINEAR([1, x, z]) }; constraints { length 1..4 }",
        "z*sin(1.3*x + 0.4)",
    ),
    "searched twice": (
        "library { / LINEAR([1, x, z]) }; constraints { length 1..3 }",
        "(1.5 + 0.7*x)/(1 + 0.6*z)",
    ),
}


@pytest.mark.parametrize(("spec", "truth"), PLACES.values(), ids=PLACES)
def test_linear_is_fitted_wherever_it_stands(spec, truth):
    result = audited(f"data {{ target y }}; {spec}", table(truth, **XZ), 1_000)
    assert_formula(result.best.text, truth, **XZ)


def test_linear_uses_only_terms_of_the_dimension_that_its_place_needs():
    data = table("3*x + 2*z", **XZ)
    spec = "data { target y : m; input x : m; input z : s }; model y = LINEAR([1, x, z, x * z])"
    assert set(map(str, audited(spec, data).expression.free_symbols)) == {"x"}


@pytest.mark.parametrize("where", ["model y = {}", "grammar {{ S -> {} }}"])
@pytest.mark.parametrize(("low", "high"), [(0, np.inf), (-np.inf, 0), (-0.5, 1.25), (1, 2)])
@pytest.mark.usefixtures("no_inquiry")
def test_ranges_on_linear_give_the_bounded_optimum(where, low, high):
    data = table("2.6*x - 1.7*z", x=(-1, 1), z=(-1, 1)) | {"dy": np.full(100, 0.01)}
    linear = where.format(f"LINEAR([x, z], range = {low}..{high})")
    model = audited(f"data {{ target y; sigma dy }}; {linear}", data).best
    slopes = model.predict({"x": np.array([1.0, 0]), "z": np.array([0.0, 1])})
    design = np.column_stack([data["x"], data["z"]])
    wanted = optimize.lsq_linear(design, data["y"], (low, high), "bvls").x if low <= 0 else [2, 0]
    assert_allclose(slopes, wanted, atol=0.01)
    assert all(slope == 0 or low <= slope <= high for slope in slopes)


def test_each_const_keeps_to_its_own_range():
    grammar = "grammar { S -> CONST(range = 0..1) * x + CONST(range = -inf..-1) * z }"
    model = audited(f"data {{ target y }}; {grammar}", table("2*x + 3*z", x=(-1, 1), z=(-1, 1))).best
    assert_formula(model.text, "x - z", **XZ)
    assert sorted(flags(model)) == ["at its upper bound"] * 2


def test_a_fitted_exponent_of_a_negative_base_is_whole():
    result = audited("data { target y }; param a, n; model y = a * x^n", table("1.7*x**3", x=(-2, 2)))
    assert_allclose(values(result.best), [1.7, 3])


def test_hole_arguments_may_be_formulas_with_params():
    truth = "z * sin(1.3*x) * sin(1.3*x)"
    spec = "data { target y }; param k = 1.2; library { + * sin }; constraints { length 1..5 }"
    result = audited(f"{spec}; model y = z * ?f(k * x)", table(truth, **XZ), 500)
    assert_formula(result.best.text, truth, **XZ)


def test_a_falling_spectrum_of_counts_with_two_polynomial_holes():
    x = np.linspace(0.05, 0.6, 80)
    mean = 30 * (1 - x) ** 6 / x**2.5
    data = {"x": x, "y": np.random.default_rng(0).poisson(mean).astype(float)}
    spec = """data { target y }; noise poisson; param N in 0..inf
        grammar { P -> CONST | CONST + inputs * P }; constraints { length 1..9 }
        model y = N * (1 - x)^?p(x) / x^?q(log(x))"""
    model = audited(spec, data, 500).best
    assert model.chi2 < 1.4 * model.dof
    assert len(model.constants) <= 3
    assert_allclose(model.predict(data), mean, 0.15)


def test_a_searched_law_with_units_errors_and_a_param_per_group():
    data = table("0", 60, noise=0.01, x=(1, 5), t=(1, 3)) | {"run": np.resize(["a", "b", "c"], 60)}
    data |= {
        "y": data["y"] + data["x"] / data["t"] / 3.6 + np.resize([1, -2, 4], 60),
        "dy": np.full(60, 10.0),
    }
    spec = """data { target y : m/s; input x : km; input t : h; sigma dy : mm/s; group run }
        param drift : ? per group; library { + * / sqrt }; constraints { length 1..7 }
        model y = drift + ?f(x, t); require { y increasing in x }"""
    result = audited(spec, data, 500)
    assert_allclose(values(result.best), [1, -2, 4], atol=0.01)
    assert_allclose(errors(result.best), 0.01 / np.sqrt(20))
    assert (result.params["drift"]["a"]["unit"], result.best.holes) == ("m/s", {"f": "x/t"})
