"""The operators beyond the reserved ones, in each place where an operator can stand."""

from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from harness import udsr
from scipy import special

import udsr_dsl
from udsr_dsl.expression.operators import OPERATORS

X = np.linspace(0.31, 2.9, 40)
DECLARED = "data { target y; input x }; "
LAWS = {
    "erfc(x)": (special.erfc(X), "erfc(x)"),
    "sinh(x)": (np.sinh(X), "sinh(x)"),
    "cosh(x)": (np.cosh(X), "cosh(x)"),
    "log10(x)": (np.log10(X), "log(x, 10)"),
    "gamma(x)": (special.gamma(X), "gamma(x)"),
    "j0(x)": (special.j0(X), "besselj(0, x)"),
    "j1(x)": (special.j1(X), "besselj(1, x)"),
    "sign(x - 1)": (np.sign(X - 1), "sign(x - 1)"),
    "step(x - 1)": (1.0 * (X >= 1), "Heaviside(x - 1, 1)"),
    "min(x, 1)": (np.minimum(X, 1), "Min(x, 1)"),
    "max(x, 1)": (np.maximum(X, 1), "Max(x, 1)"),
}


def run(spec, y, **columns):
    return udsr_dsl.compile(spec).run({"y": y, **(columns or {"x": X})}, evaluations=400, jobs=1)


@pytest.mark.parametrize("law", LAWS)
def test_in_a_model_through_a_def(law):
    values, printed = LAWS[law]
    result = run(f"{DECLARED} def f(x) = {law}; param a; model y = a * f(x)", 2.5 * values)
    assert result.best.text.endswith(f"*{printed}")
    assert result.params["a"]["value"] == pytest.approx(2.5)
    read = sp.lambdify("x", sp.sympify(result.best.text), ["scipy", "numpy"])
    assert read(X) == pytest.approx(2.5 * values) == result.predict({"x": X})


@pytest.mark.parametrize("law", LAWS)
def test_in_a_grammar_and_its_rules(law):
    values, printed = LAWS[law]
    name = law.partition("(")[0]
    spec = f"{DECLARED} grammar {{ S -> CONST * T; T -> {law} | x }}; constraints {{ exactly 1 {name} }}"
    assert run(spec, 2.5 * values).best.text.endswith(printed)


def test_in_a_basis():
    spec = f"{DECLARED} model y = LINEAR([{', '.join(LAWS)}], terms = 2)"
    result = run(spec, 2.5 * LAWS["max(x, 1)"][0] - 1.5 * LAWS["j1(x)"][0])
    assert sp.sympify(result.best.text).atoms(sp.Function, sp.Max) == set(
        sp.sympify("besselj(1, x), Max(x, 1)")
    )


def test_a_printed_formula_is_read_back(tmp_path):
    (tmp_path / "spec.sr").write_text(DECLARED + "library { + - 1 log10 j0 step min }")
    text = "Min(log(x, 10), besselj(0, x)) + Heaviside(x - 1, 1)"
    assert udsr("explain", tmp_path / "spec.sr", "--formula", text).exit_code == 0
    assert udsr("explain", tmp_path / "spec.sr", "--formula", "besselj(2, x)").exit_code == 2


def test_log10_on_the_left_is_undone():
    result = run(DECLARED + "param a; model log10(y) = a * x", 10 ** (0.7 * X))
    assert result.params["a"]["value"] == pytest.approx(0.7)


def test_columns_keep_their_names_in_every_export():
    names = ["gamma", "step", "min", "erf", "j0", "log10"]
    columns = {name: X + i for i, name in enumerate(names)}
    spec = f"data {{ target y; input {', '.join(names)} }}; model y = CONST * {' * '.join(names)}"
    result = run(spec, 2 * np.prod([*columns.values()], axis=0), **columns)
    assert f"predict({', '.join(f'double {name}' for name in names)})" in result.export("c")
    assert all(f"predict({', '.join(names)})" in result.export(to) for to in ("numpy", "torch"))


def test_a_column_yields_a_word_that_the_formula_is_written_with():
    spec = "data { target y; input Max, tgamma }; model y = CONST * max(Max, 1) * gamma(tgamma)"
    result = run(spec, 2 * np.maximum(X, 1) * special.gamma(X), Max=X, tgamma=X)
    assert "Max(Max_, 1)" in result.best.text and "tgamma(tgamma_)" in result.export("c")


UNITS = "data { target y : m; input x : km; input t : s }; const c = 900 : m; const v = 2 : m/s; model y = "


def test_switches_take_any_unit():
    spec = UNITS + "CONST * max(x - c, 0) + min(v * t, x) * step(x - c) * sign(t)"
    y = 3 * np.maximum(1000 * X - 900, 0) + np.minimum(1800, 1000 * X) * (X >= 0.9)
    result = run(spec, y, x=X, t=np.full(40, 900.0))
    assert result.predict({"x": X, "t": np.full(40, 900.0)}) == pytest.approx(y)


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("max(x, t)", "`max` has .* on its left, but s"),
        ("min(x, 1)", "`min` has .* on its left, but a pure number"),
        ("step(x)", "the units clash"),
        ("c * log10(x)", "`log10` needs a pure number"),
        ("c * j0(t)", "`j0` needs a pure number"),
        ("max(x)", "takes 2 arguments"),
    ],
)
def test_faults(right, words):
    with pytest.raises(udsr_dsl.UdsrError, match=words):
        udsr_dsl.compile(UNITS + right)


def test_tidying_leaves_log10_as_it_is():
    result = run(DECLARED + "library { * log10 CONST }; constraints { length 1..4 }", 2.37 * np.log10(X))
    assert result.best.text == "2.37*log(x, 10)"


def test_the_manual_lists_every_operator():
    page = (Path(__file__).parents[2] / "docs" / "operators.md").read_text("utf-8")
    assert [name for name in OPERATORS if f"`{name}`" not in page] == []
