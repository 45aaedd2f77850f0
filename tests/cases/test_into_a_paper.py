"""What is printed can go into a manuscript: its form, its digits, and its symbols."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from audits import audited, errors, values
from plain_trees import from_text, value

import udsr_dsl
from udsr_dsl.expression.plain_form import plainly
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import parsed, size, substitute
from udsr_dsl.family.digits import range_text, value_and_error
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.results import summary
from udsr_dsl.formulas.results.choice import choose
from udsr_dsl.formulas.results.rewriting import rewrites
from udsr_dsl.formulas.results.sections import sections

ROWS = 40
X, RUN = np.linspace(1, 5, ROWS), np.arange(ROWS) % 2
NOISE = np.random.default_rng(0).normal(0, 0.01, ROWS)


def fitted(spec, starts=4, out=None, **columns):
    return udsr_dsl.compile(spec).run(columns, evaluations=starts, seed=0, jobs=1, out=out)


def shortest_rewrite(text, **numbers):
    named = {}
    body = substitute(parsed(text), {name: new_number(named, x) for name, x in numbers.items()})
    formula = Formula(replace(parsed("f()"), name="?f"), named, {"?f": body})
    forms = rewrites(formula, "?f", ["k", "D", "rho", "v", "mu", "cp", "x", "z"])
    return to_text(plainly(min((form.filled() for form in forms), key=size)), 3)


@pytest.mark.parametrize(
    ("found", "written"),
    [
        (
            "a*exp(b*log(k/(mu*cp)))*exp(-1/5*log(D*rho*v/mu))*rho*v*cp",
            "0.023*(D*rho*v/mu)**(4/5)*(cp*mu/k)**0.4*k/D",
        ),
        ("1 + exp(a*log(x/z) - b*log(v*D))", "(x/z)**0.023/(D*v)**0.6 + 1"),
        ("(a*x*z)**b", "0.104*(x*z)**0.6"),
        ("3*sin(7*pi*t)*cos(7*pi*t)", "3*sin(14*pi*t)/2"),
        ("a*exp(t*(c - b*t))", "0.156*exp(-0.6*(t - 1.79)**2)"),
        ("1 - 2*sin(t)**2", "cos(2*t)"),
        ("a*sin(t)/cos(t)", "0.023*tan(t)"),
    ],
)
def test_groups_stay_whole_angles_merge_and_peaks_show(found, written):
    assert shortest_rewrite(found, a=0.023, b=0.6, c=2.145) == written


def test_a_correlation_is_printed_in_powers_of_dimensionless_groups():
    rng = np.random.default_rng(0)
    k, d, rho, v, mu, cp = np.exp(rng.uniform(-1, 1, (6, ROWS)))
    h = 0.023 * k / d * (rho * v * d / mu) ** 0.83 * (mu * cp / k) ** 0.37 * (1 + NOISE / 10)
    units = (
        "k : W/(m*K); input D : m; input rho : kg/m^3; input v : m/s; input mu : Pa*s; input cp : J/(kg*K)"
    )
    spec = (
        f"use standard; data {{ target h : W/(m^2*K); input {units} }}; noise relative; pipeline {{ powers }}"
    )
    result = fitted(spec, 1_500, k=k, D=d, rho=rho, v=v, mu=mu, cp=cp, h=h)
    assert "exp" not in result.best.text
    assert all(f"({group})**" in result.best.text for group in ("D*rho*v/mu", "cp*mu/k"))
    assert np.all(abs(values(result.best) - [0.023, 0.83, 0.37]) < 4 * errors(result.best))
    assert r"\frac{c_{1} k}{D} \left(\frac{D \rho v}{\mu}\right)^{c_{2}}" in result.export("latex")


@pytest.mark.parametrize(
    ("params", "model", "wanted"),
    [
        ("A = 2; param w = 3; param phi", "A*sin(w*x + phi)", [2.3, 3.1, 0.7]),
        (
            "A; param w = 3; param phi",
            "A*cos(w*x - phi + 40)",
            [2.3, 3.1, 40 - 0.7 + math.pi / 2 - 14 * math.pi],
        ),
        ("A; param w = 3; param phi = 20", "A*sin(w*x + phi)", [2.3, 3.1, 0.7 + 6 * math.pi]),
        ("A; param w = 3; param phi in 5..90", "A*sin(w*x + phi)", [2.3, 3.1, 0.7 + 14 * math.pi]),
        ("A in -9..0; param w = 3; param phi", "A*sin(w*x + phi)", [-2.3, 3.1, 0.7 - math.pi]),
        ("A; param f = 0.5; param turns", "A*sin(2*pi*(f*x + turns))", [2.3, 3.1 / math.tau, 0.7 / math.tau]),
    ],
)
def test_a_phase_is_within_half_a_turn_of_its_start_and_an_amplitude_is_positive(params, model, wanted):
    y = 2.3 * np.sin(3.1 * X + 0.7) + NOISE
    result = fitted(f"data {{ target y }}; param {params}; model y = {model}", 12, x=X, y=y)
    assert values(result.best) == pytest.approx(wanted, abs=0.02)
    assert not result.near_ties


def test_a_param_s_sign_is_folded_into_the_formula():
    result = audited(
        "data { target y }; param r; model y = exp(-r*x)*x^1", {"x": X, "y": X * np.exp(X / 8)}, 2
    )
    assert result.best.text == f"exp({-result.params['r']['value']}*x)*x"
    assert r"y = \mathrm{e}^{-r x}" in result.export("latex")


def test_a_rule_outranks_the_plainer_form():
    columns, spec = {"x": X, "y": 2 * X}, "data { target y }; library { + * 1 }; grammar { S -> (1 + 1)*x }"
    assert audited(f"{spec}; pipeline {{ gp }}", columns).best.text == "(1 + 1)*x"


def test_conversions_that_cancel_are_not_printed():
    spec = "data { target y : mM; input x : uM }; param a : mM; param K : uM; model y = a / (1 + x / K)"
    result = audited(spec, {"x": X, "y": 12 / (1 + X / 1.7) + NOISE}, 4)
    (a, _), (k, _) = (value_and_error(one.value, one.error) for one in result.best.constants)
    assert str(result.best) == f"{a}/(1 + x/{k})"
    assert r"\mathrm{\mu M}" in result.export("latex")


def test_a_formula_that_was_found_twice_is_listed_once():
    def member(complexity, loss, bits):
        fit = SimpleNamespace(formula=Formula(parsed("x"), {}))
        return SimpleNamespace(complexity=complexity, loss=loss, bits=bits, fit=fit, tokens=(), rows=50)

    choice = choose([member(5, 0.1, 0), member(3, 0.2, 2 + 1e-9), member(3, 0.2 + 1e-12, 2)], 0)
    assert choice.near_ties == choice.front[:1]


def test_a_snapped_number_is_tabled_with_its_free_value():
    spec = "data { target y }; library { * CONST square }; constraints { length 1..4 }; pipeline { gp }"
    result = fitted(spec, 200, x=X, y=1.37 * X**2 + NOISE)
    (snapped,) = result.best.snapped
    free = value_and_error(snapped.free_value, snapped.error)
    assert r"\text{{exponent of }}x^{{2}} & 2 & {} \pm {}".format(*free) in result.export("latex")
    (constants,) = (section for section in sections(result) if section.title == "Constants")
    assert constants.blocks[-1].rows == [["exponent", "2", " ± ".join(free), "x**2"]]


def test_a_note_names_no_unit_that_nobody_uses():
    spec = "data { target v : km/h; input t : s; input d : m }; model v = CONST * d / t"
    (note,) = (note for note in fitted(spec, t=X, d=X**2, v=3.6 * X + NOISE).notes if "conversion" in note)
    assert note.endswith("3.6*d is in step with the other units.")


@pytest.mark.parametrize(
    ("number", "error", "cells"),
    [
        (9192631770.2452, 0.00372, ("9192631770.2452", "0.0037")),
        (2.7, 0.0996, ("2.70", "0.10")),
        (123456.0, 2345.0, ("123500", "2300")),
        (-0.003, 0.15, ("0.00", "0.15")),
        (6.67430e-11, 1.5e-15, ("6.67430e-11", "1.5e-15")),
        (1.234567e12, 2.3e9, ("1.2346e+12", "2.3e+09")),
        (2.4999999999999996, 3e-16, ("2.5", "3.0e-16")),
        (2.5, 0.0, ("2.5", "0")),
        (9192631770.2512, None, ("9192631770.25", "-")),
        (1 / 3, None, ("0.33333333", "-")),
    ],
)
def test_a_value_reaches_the_second_digit_of_its_error(number, error, cells):
    assert value_and_error(number, error) == cells


def test_a_clock_frequency_has_its_digits_everywhere(tmp_path):
    spec = "data { target y : Hz; input x : s; group run }; param f0 : Hz per group; param k : Hz/s"
    y = 9192631770.25 + 11.5 * RUN + 0.3 * X + NOISE
    fitted(f"{spec}; model y = f0 + k*x", out=tmp_path / "run", x=X, run=RUN, y=y)
    result = udsr_dsl.load_result(tmp_path / "run")
    rows, latex = summary.constants(result.best).rows, result.export("latex")
    assert [float(row[1]) for row in rows] == pytest.approx([0.3, 9192631770.25, 9192631781.75], abs=0.01)
    assert all(len(cell.partition(".")[2]) == 4 for row in rows for cell in row[1:3])
    assert all(rf"{number} \pm {error}" in latex for _, number, error, *_ in rows)
    assert "y = f_{0} + k x" in latex and r"\mathrm{Hz/s}" in latex
    assert str(result.best) == "f0 + 0.3007*x"
    assert range_text(y.min(), y.max()).startswith("9192631770.55 to ")
    assert not result.near_ties


def test_numbers_that_make_up_for_each_other_keep_the_digits_that_the_fit_needs():
    columns = {"x": X + 1e5, "y": 0.8 * X + NOISE}
    best = fitted("data { target y }; model y = CONST*x + CONST", **columns).best
    rounded = value(from_text(str(best)), columns)
    assert np.std(rounded - columns["y"], mean=0) == pytest.approx(best.rmse, rel=0.01)
    assert len(str(best)) < len(best.text) - 10


def test_latex_is_in_the_user_s_symbols_and_units():
    spec = """
        data { target y : m; input x : s }
        const g = 9.81 : m/s^2
        param top : mm; param bottom : m; param lambda : 1/s
        model y = bottom + (top - bottom)*exp(-lambda*x) + CONST*g*x^2
    """
    y = 69 + (7.7 - 69) * np.exp(-0.8 * X) + 0.05 * 9.81 * X**2 + NOISE
    result = fitted(spec, 12, x=X, y=y)
    latex, top = result.export("latex"), result.params["top"]
    assert r"(0.001\,\mathrm{top} - \mathrm{bottom})\,\mathrm{e}^{-\lambda x} + c_{1} g x^{2}" in latex
    assert (
        r"\mathrm{{top}} & {} \pm {} & \mathrm{{mm}}".format(*value_and_error(top["value"], top["error"]))
        in latex
    )
    assert r"g & 9.81 & \mathrm{m/s^{2}} & \text{(given)}" in latex
