"""LINEAR: the sparse solver against `lstsq`, and inversion through each ancestor."""

import numpy as np
import pytest
from fitting_harness import Fitter
from plain_trees import BINARY, UNARY, from_tokens, value
from random_specs import spec_text

NAMES = [f"c{i}" for i in range(12)]
LIBRARY = " ".join([*BINARY, *UNARY, "om hill mix CONST LINEAR(monomials(x, z, degree = 3))"])


def correlated_problem(seed, noise):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(len(NAMES), 120)) + rng.normal(size=120)
    truth = dict(zip(rng.choice(NAMES, 4, replace=False).tolist(), [3.0, -2.0, 1.0, 0.4], strict=True))
    columns = dict(zip(NAMES, design, strict=True))
    columns["y"] = sum(factor * columns[name] for name, factor in truth.items()) + rng.normal(0, noise, 120)
    return columns, truth


def solve(columns, limit=""):
    spec = f"data {{ target y }}; library {{ LINEAR([{', '.join(NAMES)}]{limit}) }}"
    (terms,) = Fitter(spec, columns).fit(["LINEAR"])[2]
    return terms


@pytest.mark.parametrize("seed", range(4))
def test_exact_data_give_the_true_terms_and_no_others(seed):
    columns, truth = correlated_problem(seed, 0)
    assert solve(columns) == pytest.approx(truth, rel=1e-10)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("limit", "count"), [("", 4), (", terms = 2", 2)])
def test_coefficients_are_those_of_least_squares_on_the_chosen_terms(seed, limit, count):
    columns, truth = correlated_problem(seed, 0.1)
    terms = solve(columns, limit)
    assert len(terms) == count
    assert set(terms) <= set(truth)
    expected = np.linalg.lstsq(np.column_stack([columns[name] for name in terms]), columns["y"])[0]
    assert list(terms.values()) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0, 1.5])
def test_choices_do_not_depend_on_the_scale_of_any_column(seed, noise):
    columns, _ = correlated_problem(seed, noise)
    scales = dict(zip(columns, 10.0 ** np.random.default_rng(seed).uniform(-30, 30, 13), strict=True))
    scaled = solve({name: column * scales[name] for name, column in columns.items()})
    restored = {name: factor * scales[name] / scales["y"] for name, factor in scaled.items()}
    assert restored == pytest.approx(solve(columns), rel=1e-8)


def test_repeated_and_empty_columns_do_no_harm():
    columns, _ = correlated_problem(0, 0)
    columns |= {"c1": -2 * columns["c0"], "c2": np.zeros(120), "y": 3 * columns["c0"] + columns["c5"]}
    assert solve(columns) == pytest.approx({"c0": 3, "c5": 1})


def fitter_for(tokens, rules=()):
    x, z = np.random.default_rng(0).uniform(0.2, 1, (2, 100))
    y = value(from_tokens(tokens), {"x": x, "z": z, "LINEAR": 0.2 + 0.4 * x * z + 0.3 * x**3}, [1.5])
    return Fitter(spec_text(LIBRARY, rules), {"x": x, "z": z, "y": y})


UNDONE = ["neg", "inv", "cube", "sqrt", "cbrt", "exp", "log", "tanh", "asin", "acos", "atan", "om"]
PATHS = ["LINEAR", *(f"{name} LINEAR" for name in UNDONE)]
PATHS += [path for name in "+-*/" for path in (f"{name} LINEAR sin z", f"{name} sin z LINEAR")]
PATHS += ["hill z LINEAR", "mix LINEAR x z", "mix x z LINEAR", "- sin x / z sqrt + x exp LINEAR"]


@pytest.mark.parametrize("tokens", PATHS)
def test_linear_is_solved_through_its_invertible_ancestors(tokens):
    fitter = fitter_for(tokens)
    # Screening takes no step of an optimiser here, so only a right inverse makes it exact.
    assert fitter.screen([tokens.split()])[0] < 1e-22
    assert fitter.fit(tokens.split())[2] == [pytest.approx({"1": 0.2, "x*z": 0.4, "x**3": 0.3}, rel=1e-8)]


@pytest.mark.parametrize("tokens", ["sin LINEAR", "square LINEAR", "hill LINEAR z", "/ LINEAR + CONST z"])
def test_linear_is_also_fitted_where_no_closed_form_exists(tokens):
    assert fitter_for(tokens).fit(tokens.split())[0] < 1e-8


def test_a_target_outside_the_range_of_an_ancestor_has_no_fit():
    assert fitter_for("neg LINEAR").screen([["sqrt", "LINEAR"], ["exp", "LINEAR"]]).tolist() == [np.inf] * 2


@pytest.mark.parametrize(
    ("rule", "obeyed"),
    [
        ("no z under exp", lambda terms: not any("z" in term for term in terms)),
        ("no + under exp", lambda terms: len(terms) == 1),
        ("no * under exp", lambda terms: list(terms) == ["1"]),
    ],
)
def test_nesting_rules_see_the_terms(rule, obeyed):
    fitter = fitter_for("exp LINEAR", [rule])
    assert obeyed(fitter.fit(["exp", "LINEAR"])[2][0])
    assert not obeyed(fitter.fit(["LINEAR"])[2][0])
