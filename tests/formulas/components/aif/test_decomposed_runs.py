"""Whole runs with `aif`: recovery, one budget, the stated priors, and what the result says."""

import json
from contextlib import closing

import numpy as np
import pytest
from harness import udsr
from plain_trees import from_text, from_tokens, nodes
from searches import assert_formula, outcome, search, table, write_csv

import udsr_dsl
from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.preparation import prepare
from udsr_dsl.formulas.search.loop import Search
from udsr_dsl.language.spec import read_spec

pytestmark = pytest.mark.usefixtures("no_inquiry")

PIPELINE = "pipeline { aif(share = 0.8); gp(population = 300, generations = 8) }"
SMALL = f"library {{ + - * / sin exp CONST }}; {PIPELINE}; constraints {{ length 1..5 }}"
TRUTH = "sin(a) * exp(b - c) * 1.5"
AB, ABC = (dict.fromkeys(names, (1, 2.5)) for names in ("ab", "abc"))


def listed(result):
    return [*result.front, *result.near_ties]


def test_parts_recombine_into_an_exact_formula_that_is_too_long_for_the_whole():
    result = search(SMALL, table(TRUTH, rows=150, **ABC), 20_000)
    assert_formula(result.best.text, TRUTH, **dict.fromkeys("abc", (-3, 3)))
    assert result.stopped == "exact"
    assert len(result.best.tokens) > 5
    (product,) = result.decomposition.parts
    assert (product.kind, [part.inputs for part in product.parts]) == ("product", [("a",), ("b - c",)])


@pytest.mark.parametrize(
    ("truth", "kind"),
    [("sin(1.7 * a + exp(b) / 3)", "additivity"), ("c * (a * b + sin(a)) + exp(c)", "symmetry")],
)
def test_inner_functions_are_searched_and_put_back(truth, kind):
    spec = f"library {{ + * sin exp CONST }}; {PIPELINE}; constraints {{ length 1..7 }}"
    ranges = dict.fromkeys("abc" if kind == "symmetry" else "ab", (0.3, 1.3))
    result = search(spec, table(truth, rows=200, **ranges), 60_000)
    assert result.decomposition.kind == kind
    assert_formula(result.best.text, truth, **ranges)


def test_the_budget_is_met_exactly_and_runs_repeat():
    evaluations, columns = 14_001, table(TRUTH, rows=100, noise=0.01, **ABC)
    first, second = (search(SMALL, columns, evaluations).to_dict() for _ in range(2))
    assert (first["evaluations"], first["stopped"]) == (evaluations, "evaluations")
    assert first["decomposition"]
    assert outcome(first) == outcome(second)


def test_an_easy_problem_is_never_analysed():
    result = search(SMALL, table("a * sin(b)", **AB), 200_000)
    assert (result.stopped, result.decomposition, result.notes) == ("exact", None, ())


def finalists(spec, columns, first=True):
    """The decomposition and the trees of the front, of a search that is not tidied."""
    (space, data), rng = prepare(read_spec(f"data {{ target y }}; {spec}"), columns), np.random.default_rng(0)
    with closing(Search(Scorer(space, Problem(space.spec, data, rng), rng), rng, first=first)) as whole:
        whole.run(Budget(evaluations=12_000))
    trees = [from_tokens([space.names[t] for t in finalist.tokens]) for finalist in whole.finalists()]
    return whole.state().decomposition, trees


def test_only_the_first_island_decomposes():
    columns = table(TRUTH, **ABC)
    assert finalists(SMALL, columns, first=False)[0] is None
    assert {"sin", "exp", "c"} <= {node.name for node in nodes(finalists(SMALL, columns)[1][-1])}


def depth(tree):
    return 1 + max(map(depth, tree.args), default=0)


def beneath(tree, outer):
    return {
        inner.name for node in nodes(tree) if node.name == outer for arg in node.args for inner in nodes(arg)
    }


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("at most 1 sin, exp", lambda tree: sum(node.name in ("sin", "exp") for node in nodes(tree)) <= 1),
        ("at least 2 a", lambda tree: sum(node.name == "a" for node in nodes(tree)) >= 2),
        ("exclusive sin, exp", lambda tree: not {"sin", "exp"} <= {node.name for node in nodes(tree)}),
        ("no c under exp", lambda tree: "c" not in beneath(tree, "exp")),
        ("no sin under *", lambda tree: "sin" not in beneath(tree, "*")),
        ("depth 1..3", lambda tree: depth(tree) <= 3),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_rules_bind_the_recombined_formula(rule, holds):
    decomposition, trees = finalists(f"{SMALL}; constraints {{ {rule} }}", table(TRUTH, **ABC))
    assert decomposition
    assert all(map(holds, trees))


def test_linear_does_not_hide_a_combination_from_nesting_rules():
    library = "library { - * exp LINEAR(monomials(inputs, degree = 1)) }"
    spec = f"{library}; {PIPELINE}; constraints {{ length 1..4; no c under exp }}"
    result = search(spec, table("a * exp(1.3 * (b - c))", **ABC), 12_000)
    assert "b - c" in str(result.decomposition)
    assert not any("c" in beneath(from_text(model.text), "exp") for model in listed(result))


def test_a_library_without_numbers_gets_none():
    spec = f"library {{ + * sin exp }}; {PIPELINE}; constraints {{ length 1..4 }}"
    truth = "a * sin(a) + exp(sin(b))"
    result = search(spec, table(truth, **AB), 12_000)
    assert_formula(result.best.text, truth, **AB)
    assert not any(model.constants for model in listed(result))


def test_ranges_and_required_properties_hold():
    spec = SMALL.replace("CONST", "CONST(range = 0.5..1.1)") + "; require { y increasing in a }"
    result = search(spec, table(TRUTH, **ABC), 12_000)
    line = {"a": np.linspace(1.05, 2.45, 50), "b": np.full(50, 2.0), "c": np.full(50, 1.5)}
    assert result.decomposition
    for model in listed(result):
        assert np.diff(model.predict(line)).min() >= -1e-12
        assert all(0.5 <= constant.value <= 1.1 for constant in model.constants)


@pytest.mark.parametrize("truth", ["a * b * c * sin(a / b)", "a * a * b * c / a * 2"])
def test_recombined_formulas_keep_their_units(truth):
    spec = f"""
        data {{ target y : m^2*s; input a : m; input b : m; input c : s }}
        library {{ + * / sin CONST }}; {PIPELINE}; constraints {{ length 1..6 }}"""
    columns = table(truth, **ABC)
    result = udsr_dsl.compile(spec).run(columns, evaluations=40_000, seed=0, jobs=1)
    assert result.decomposition.kind == "dimensionless"
    assert_formula(result.best.text, truth, **ABC)
    in_other_units = {"a": 3 * columns["a"], "b": 3 * columns["b"], "c": 5 * columns["c"]}
    for model in listed(result):
        np.testing.assert_allclose(model.predict(in_other_units), 45 * model.predict(columns))


@pytest.mark.parametrize(
    ("spec", "rows", "reason"),
    [
        ("", 20, "needs at least 50 rows, and there are 20"),
        ("model y = a * LINEAR([b, 1])", 60, "no hole"),
        ("param k", 60, "`param`"),
    ],
)
def test_a_skipped_analysis_is_noted(spec, rows, reason):
    result = search(f"{SMALL}; {spec}", table("sin(a) * b", rows=rows, **AB), 300)
    (note,) = (note for note in result.notes if note.startswith("`aif` was skipped"))
    assert result.decomposition is None
    assert reason in note


def test_the_command_shows_the_tree(tmp_path):
    (tmp_path / "spec.sr").write_text(f"data {{ target y }}; {SMALL}")
    data = write_csv(tmp_path / "data.csv", table("sin(2 * a) + 1 / b", **AB))
    command = "run", tmp_path / "spec.sr", data, "--evaluations", 4_000, "--seed", 0, "--jobs", 1
    assert "a sum of separate functions of a, b\n  f1(a)\n  f2(b)\n" in udsr(*command).stdout
    parts = [{"kind": "search", "inputs": [x], "parts": [], "name": f} for f, x in (("f1", "a"), ("f2", "b"))]
    tree = json.loads(udsr(*command, "--json").stdout)["decomposition"]
    assert tree == {"kind": "sum", "inputs": ["a", "b"], "parts": parts, "name": None}
