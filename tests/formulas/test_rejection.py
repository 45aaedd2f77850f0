"""A prior that the data reject is named, and still kept. A true one is left in peace."""

import re
import time

import numpy as np
import pytest
from plain_trees import from_text, value
from searches import assert_formula, outcome, table

import udsr_dsl
from udsr_dsl.formulas.rejection import Inquiry

SEED = 0
ONE, TWO = {"x": (0.5, 4)}, {"x": (0.5, 4), "z": (1, 3)}
DECAY = "param a, k\nmodel y = a*exp(-k*x)"


def run(spec, data, evaluations=300, **more):
    spec += "" if "target" in spec else "\ndata { target y }"
    return udsr_dsl.compile(spec + "\npipeline -= { dsr }").run(
        data, evaluations=evaluations, seed=SEED, jobs=1, **more
    )


def rejections(result):
    return [note for note in result.notes if note.startswith("The data reject")]


# The spec, the law, its inputs, and the statement at fault with its line.
WRONG = {
    "a model": ("param a, b\nmodel y = a*x + b", "2*x**2", ONE, "`model y = a*x + b`", 2),
    "a model with holes": ("\nmodel y = ?f(x) + ?g(z)", "2*x*z", TWO, "`model y = ?f(x) + ?g(z)`", 2),
    "a hole's argument": ("model y = ?f(x/z)", "2*x*z", TWO, "`model y = ?f(x/z)`", 1),
    "a grammar": ("grammar { S -> CONST*x + CONST }", "3/x", ONE, "`grammar { S -> CONST*x + CONST }`", 1),
    "a library": ("\n\nlibrary { + CONST }", "3*exp(-x)", ONE, "`library { + CONST }`", 3),
    "a hole's library": (
        "model y = z*?f(x)\nhole f { library { + CONST } }",
        "3*z/x",
        TWO,
        "`library { + CONST }`",
        2,
    ),
    "a rule": ("constraints {\nat most 3 sin\nat most 0 z\n}", "2*x*z", TWO, "`at most 0 z`", 3),
    "units": ("data { target y : m; input x : m; input z : s }", "2*x*z", TWO, "the units", 1),
    "a property": (
        "param a, b\nmodel y = a*x + b\nrequire { y < 100; y increasing in x }",
        "5 - x",
        ONE,
        "`y increasing in x`",
        3,
    ),
    "a searched property": ("require { y increasing in x }", "3/x", ONE, "`y increasing in x`", 1),
    "a range": (
        "param a in 0..9; param k in 1..2\nmodel y = a*exp(-k*x)",
        "3*exp(-x/2)",
        ONE,
        "k in 1..2`",
        1,
    ),
    "a soft prior": (
        "param a\nparam k = 1 +- 0.01\nmodel y = a*exp(-k*x)",
        "3*exp(-x/2)",
        ONE,
        "+- 0.01`",
        2,
    ),
    "a const beside a hole": (
        "const c = 2\nmodel y = ?f(z)*exp(-x/c)",
        "9*z*exp(-x)",
        TWO,
        "`const c = 2`",
        1,
    ),
    "a const": ("param h\nconst g = 9\nmodel y = h + g*x^2/2", "1 + 4.9*x**2", ONE, "`const g = 9`", 2),
}


@pytest.mark.parametrize(("spec", "law", "inputs", "statement", "line"), WRONG.values(), ids=WRONG)
def test_the_statement_at_fault_is_named_with_the_fit_without_it(spec, law, inputs, statement, line):
    data = table(law, 60, 0.02, SEED, **inputs)
    result = run(spec, data)
    (note,) = rejections(result)
    blamed, rival, theirs, ours = re.match(
        r"The data reject (.*)\. Without it .* y = ([^,]*),.* RMSE of (\S+) against (\S+)\. ", note
    ).groups()
    assert statement in blamed and blamed.endswith(f":{line})")
    assert np.std(value(from_text(rival), data) - data["y"]) == pytest.approx(float(theirs), rel=0.2)
    assert float(theirs) < 0.03 and float(ours) == pytest.approx(result.best.rmse, rel=0.01)
    assert all(model.rmse > 0.03 for model in (*result.front, *result.near_ties))


def test_two_statements_that_are_wrong_together_are_named_together():
    spec = "param a in 5..9\nparam k in 1..2\nparam b in -1..1\nmodel y = a*exp(-k*x) + 0*b"
    (note,) = rejections(run(spec, table("3*exp(-x/2)", 60, 0.01, SEED, **ONE)))
    assert "a in 5..9" in note and "k in 1..2" in note and "b in" not in note


def test_the_rival_is_in_the_declared_units():
    data = table("2*x**2", 40, **ONE)
    spec = "data { target y : cm; input x : km }\nparam a : cm/km\nmodel y = a*x"
    (note,) = rejections(run(spec, data))
    assert value(from_text(re.search(r"be y = ([^,]*),", note)[1]), data) == pytest.approx(
        data["y"], rel=1e-3
    )


def noisy(kind, rows, seed):
    data, rng = table("3*exp(-x)", rows, seed=seed, **ONE), np.random.default_rng([seed, 1])
    data["y"] += rng.normal(0, 0.05, rows) * (2 * data["y"] if kind == "relative" else 1)
    data["y"][data["x"].argmin()] += 1.5 * (kind == "an outlier")
    return data


@pytest.mark.parametrize("kind", ["even", "relative", "an outlier"])
def test_true_priors_are_not_blamed_whatever_the_noise(kind):
    spec = "param a in 0..3.3\nconst k = 1\nmodel y = a*exp(-k*x)\nrequire { y > 0 }"
    assert sum(bool(rejections(run(spec, noisy(kind, 30, SEED + i), 10))) for i in range(4)) <= 1


@pytest.mark.parametrize(
    "spec",
    [
        "model y = ?f(x)*?g(z)",
        "model y = z*?f(x)",
        "constraints { at most 0 sin }",
        "library { * / exp CONST }",
    ],
)
def test_a_search_that_was_too_short_is_helped_and_blames_nothing(spec):
    """Over a narrower range of x, one step can find a series so close that no rival is sought."""
    result = run(spec, table("2.5*z*exp(-0.7*x)/x", seed=SEED, x=(0.2, 12), z=(1, 3)), 20)
    assert not rejections(result) and result.evaluations == 20
    assert_formula(result.best.text, "2.5*z*exp(-0.7*x)/x", **TWO)


def test_a_fit_that_missed_its_optimum_is_helped_and_blames_nothing():
    result = run("param a, w\nmodel y = a*sin(w*x)", table("2*sin(9*x)", 100, 0.02, SEED, **ONE), 2)
    assert not rejections(result) and abs(result.params["w"]["value"]) == pytest.approx(9, abs=0.05)


@pytest.mark.parametrize(("spec", "noise"), [("", 0.1), ("library += { erf }", 0.1), (DECAY, 0.0)])
def test_no_rival_is_sought_without_a_prior_or_a_misfit(spec, noise, monkeypatch):
    monkeypatch.setattr(Inquiry, "_rival", None)
    run(spec, table("3*exp(-x)", 60, noise, SEED, **ONE), 20)


@pytest.mark.parametrize("step", ["_loosened", "_refitted"])
def test_an_inquiry_that_runs_out_of_time_blames_nothing(step, monkeypatch):
    spec, law, inputs, *_ = WRONG["a property"]
    data, clock, slow = table(law, 40, 0.02, SEED, **inputs), [0.0], getattr(Inquiry, step)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    assert rejections(run(spec, data, time=10))

    def overrun(*arguments, **more):
        found, clock[0] = slow(*arguments, **more), clock[0] + 20
        return found

    monkeypatch.setattr(Inquiry, step, overrun)
    assert not rejections(run(spec, data, time=10))
    assert clock[0] == 20  # no such step came after the one that overran


def test_the_verdict_repeats_and_is_saved(tmp_path):
    spec, data = WRONG["a model"][0], table("2*x**2", 40, 0.02, SEED, **ONE)
    result = run(spec, data, out=tmp_path / "run")
    assert outcome(result.to_dict()) == outcome(run(spec, data).to_dict())
    assert rejections(udsr_dsl.load_result(tmp_path / "run")) == rejections(result) != []
