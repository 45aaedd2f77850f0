"""No made-up numbers, no param lost in silence, and each param in its plainest place."""

import math
import re

import numpy as np
import pytest
from harness import prepared, udsr
from searches import table, write_csv

import udsr_dsl
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import parsed, substitute
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.results.front import PlainTidier

SEED = 0
MADE_UP = re.compile(r"[a-z]\([-+*/ \d.]+\)")


def finished(spec, data, found, **starts):
    """What becomes of a finalist. Its `c` is a fitted number."""
    space, rows = prepared(spec, data)
    problem, values = Problem(space.spec, rows, np.random.default_rng(0)), {}
    body = substitute(parsed(found), {"c": new_number(values, starts.pop("c", 1.0))})
    groups = {name: tuple(x) for name, x in starts.items() if np.ndim(x)}
    values |= {name: x for name, x in starts.items() if name not in groups}
    tidier = PlainTidier(space, problem, math.inf)
    member = tidier.finish(
        (0,), Formula(space.spec.equation.model, values, {"?": body}, groups).trimmed(), True
    )
    return member, tidier


def test_inhibition_has_no_made_up_number_and_says_what_params_mean():
    s, i = (grid.ravel() for grid in np.meshgrid(0.25 * 2.0 ** np.arange(8), [0, 1, 2.5, 5, 10]))
    v = 12 * s / (2.3 * (1 + i / 1.7) + s) * np.random.default_rng(SEED).normal(1, 0.03, 40)
    spec = (
        "data { target v : mM/s; input S, I : mM }; param Vmax : mM/s; param Km, Ki : mM; pipeline -= { dsr }"
    )
    result = udsr_dsl.compile(spec).run({"S": s, "I": i, "v": v}, evaluations=3_000, seed=SEED, jobs=1)
    assert not [m.text for m in (*result.front, *result.near_ties) if MADE_UP.search(m.text)]
    assert {*result.params, *result.unused_params} == {"Vmax", "Km", "Ki"}
    assert any("fixed only by a `model`" in note for note in result.notes)


@pytest.mark.parametrize(
    ("found", "factor"),
    [
        ("x/log(1 + 1 + 1 + 1)", 0.7213),
        ("x/log(c)", 0.7213),
        ("exp(1 + 1)*x", 7.389),
        ("x/sqrt(1 + 1)", 0.7071),
    ],
)
def test_a_made_up_number_is_fitted_or_else_refused(found, factor):
    data = table(f"{factor}*x", 40, 0.1 * factor, SEED, x=(1, 3))
    member, tidier = finished("data { target y }", data, found, c=4.0)
    assert not MADE_UP.search(to_text(member.expr)) and not tidier.makes_up(member)
    if "(c)" not in found:
        member, tidier = finished("data { target y }; library -= { CONST LINEAR }", data, found)
        assert tidier.makes_up(member)


@pytest.mark.parametrize(
    ("spec", "law", "noise", "found"),
    [
        ("", "sqrt(2)*x", 0, "sqrt(1 + 1)*x"),
        ("library { + * log 1 }", "log(2)*x", 0, "log(1 + 1)*x"),
        ("const half = log(2)", "log(2)*x", 0.05, "log(2)*x"),
        ("grammar { S -> log(2)*x | x }", "log(2)*x", 0.05, "log(2)*x"),
    ],
)
def test_a_number_that_is_exact_or_was_stated_stays(spec, law, noise, found):
    member, tidier = finished(f"data {{ target y }}; {spec}", table(law, 40, noise, SEED, x=(1, 3)), found)
    assert law[:-2] in to_text(member.expr) and not tidier.makes_up(member)


AMPLITUDES = np.array([1.0, 3.0, 8.0])
GROUPED = "data { target y; group run }; param A per group"


def decays():
    data = table("exp(-0.7*t)", 30, seed=SEED, t=(0, 4))
    return data | {"run": np.resize(["a", "b", "c"], 30), "y": data["y"] * np.resize(AMPLITUDES, 30)}


@pytest.mark.parametrize(
    ("found", "values"),
    [
        ("exp(c*t - A)", -np.log(AMPLITUDES)),
        ("exp(c*(t + A))", np.log(AMPLITUDES) / -0.7),
        ("exp(t*c)*A", AMPLITUDES),
        ("exp(c*t)/A", 1 / AMPLITUDES),
        ("-A*exp(c*t)", -AMPLITUDES),
        ("A*A*exp(c*t)", AMPLITUDES**0.5),
        ("(1 + 1)*A*exp(c*t)", AMPLITUDES / 2),
        ("(A + 1)*exp(c*t)", AMPLITUDES - 1),
        ("sqrt(A*exp((c + c)*t))", AMPLITUDES**2),
    ],
)
def test_a_param_enters_as_plainly_as_it_can(found, values):
    member, _ = finished(GROUPED, decays(), found, c=-0.7, A=values)
    assert to_text(member.expr) in ("A*exp(-7/10*t)", "A*exp(-7*t/10)")
    assert member.fit.formula.groups["A"] == pytest.approx(AMPLITUDES)


@pytest.mark.parametrize(
    "spec",
    [
        f"{GROUPED} in 0..1",
        f"{GROUPED}; constraints {{ no A directly under * }}",
        "data { target y : m; input t : 1; group run }; param A : 1/m per group",
    ],
)
def test_a_param_stays_where_its_range_its_unit_or_a_rule_holds_it(spec):
    member, _ = finished(spec, decays(), "exp(c*t)/A", c=-0.7, A=1 / AMPLITUDES)
    assert member.fit.formula.groups["A"] == pytest.approx(1 / AMPLITUDES)


def test_an_unused_param_is_listed(tmp_path):
    (spec := tmp_path / "spec.sr").write_text(
        "data { target y }; param k; library { * }; constraints { length 1..3 }; pipeline { gp }"
    )
    data = write_csv(tmp_path / "rows.csv", table("x*x", x=(1, 3)))
    shown = udsr("run", spec, data, "--evaluations", 100, "--out", tmp_path / "run").stdout
    assert re.search(r"k +- +- +unused", shown) and "The param `k` is unused" in shown
    assert udsr_dsl.load_result(tmp_path / "run").to_dict()["unused_params"] == ["k"]
