"""Parts of the language that meet in one spec."""

from dataclasses import replace

import numpy as np
import pytest
import sympy
from harness import prepared

import udsr_dsl
from udsr_dsl.dynamics.remarks import moved
from udsr_dsl.editor.document import Document
from udsr_dsl.editor.hover import hover_text
from udsr_dsl.errors import SpecError
from udsr_dsl.expression.tree import Number, Symbol, call
from udsr_dsl.formulas.comparison import Attempt
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import Problem

SPRING = """use dynamics
data { time t : s; state x : m }
param k : 1/s^2
param c : 1/s
model x'' = -k * x - c * x'
"""


def hovers(text):
    document = Document(text, None, {})
    return "\n".join(hover_text(document, word) for word in document.source.words)


def test_sympy_reads_a_slope_and_a_note_counts_outliers_as_the_json_does():
    t = np.linspace(0, 6, 40)
    x = np.exp(-0.2 * t) * np.cos(2 * t) + np.random.default_rng(0).normal(0, 0.01, 40)
    x[7] += 2
    result = udsr_dsl.compile(SPRING + "noise gaussian with outliers").run(
        {"t": t, "x": x}, seed=0, evaluations=12
    )
    found = result.to_dict()
    rate = sympy.sympify(found["equations"]["x''"])
    assert rate.free_symbols == result.equations["x''"].free_symbols
    assert rate.coeff(sympy.Symbol("x'")) == pytest.approx(-0.4, rel=0.05)
    assert found["noise"]["outliers"] == [7]
    assert any("7, counting the data rows from 0" in note for note in result.notes)


def test_a_fit_within_the_errors_of_another_is_no_rival():
    t = np.linspace(0, 3, 12)
    x = np.exp(-t) + np.random.default_rng(0).normal(0, 0.1, 12)
    spec = udsr_dsl.compile("use dynamics\ndata { time t }\nparam k\nmodel x' = -k * x")
    best = spec.run({"t": t, "x": x}, seed=0, evaluations=6).best
    (k,) = best.constants
    near, far = (replace(k, value=k.value + errors * k.error) for errors in (0.5, 3))
    assert moved(best, replace(best, constants=(near,))) == []
    assert moved(best, replace(best, constants=(far,))) == [far]


def test_a_sigma_before_its_target_is_written_is_no_crash():
    assert not Document("data { sigma e }", None, {}).faults


def test_hovering_over_a_rate_gives_units():
    said = hovers(SPRING)
    assert "Unit of `x'`: m/s" in said
    assert "Unit of `c*x'`: m/s^2" in said


@pytest.mark.parametrize("fault", ["use dynamics\n", "time t : s; ", "; state x : m"])
def test_hovering_works_in_an_unfinished_system(fault):
    assert "param k" in hovers(SPRING.replace(fault, ""))


def test_two_guesses_of_one_name_are_refused_without_data():
    with pytest.raises(SpecError, match="two guesses are named `a`"):
        udsr_dsl.compile("data { target y; input x }\nguess a: y = x\nguess a: y = x^2")


def test_targets_that_are_searched_together_are_held_to_the_limits():
    bounds = "\n".join(f"a > -{i}" for i in range(1, 100))
    spec = f"data {{ target a, b; input x }}\nmodel a = ?f(x)\nmodel b = 1 - ?f(x)\nrequire {{\n{bounds}\n}}"
    x = np.arange(10.0)
    with pytest.raises(SpecError, match="99 lines of `require`"):
        udsr_dsl.compile(spec).run({"x": x, "a": x, "b": 1 - x}, time=1)


def test_a_gross_outlier_is_named_although_its_neighbours_lean_its_way():
    x = np.linspace(1, 5, 60)
    noise = np.random.default_rng(0).normal(0, 1, 60)
    noise[[10, 38, 39, 40, 41, 42]] = 50, -2.2, -2.2, -50, -2.2, -2.2
    spec = udsr_dsl.compile("data { target y; input x }\nlibrary { + * CONST }\nnoise auto")
    result = spec.run({"x": x, "y": 2 * x + 1 + 0.1 * noise}, seed=0, evaluations=300, jobs=1)
    assert result.to_dict()["noise"]["outliers"] == [10, 40]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_peak_among_zeros_is_judged_without_warnings():
    x = np.linspace(-1, 1, 41)
    y = np.zeros(41)
    y[19:22] = 4, 50, 9
    space, data = prepared("data { target y; input x }", {"x": x, "y": y})
    problem = Problem(space.spec, data, np.random.default_rng(0), data)
    shape = call("exp", call("*", Number(-2860), call("square", Symbol("x"))))  # mostly almost 0
    right, low = (Attempt(Formula(call("*", Number(top), shape), {}), space, problem) for top in (50, 5))
    assert not right.leaves_noise
    assert not right.beats(low, freed=1)  # it gains on one row alone
