"""The surrogate, and what the tests find in it."""

import math

import numpy as np
import pytest
from structures import dataset, findings, value

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import evaluate
from udsr_dsl.formulas.components.aif.nested import Nested
from udsr_dsl.formulas.components.aif.plan import Planner
from udsr_dsl.formulas.components.aif.structure import Structure
from udsr_dsl.formulas.components.aif.surrogate import Surrogate
from udsr_dsl.language.spec import bind, read_spec

TANGLE = "(sin({0}*{1}) + {0}*cos(2*{1}))"


def rows(formula, names, noise=0.0, count=300):
    return dataset(formula, names, np.random.default_rng(0), count, noise)


def plan(data, spec="data { target y }", deadline=math.inf):
    bound = bind(read_spec(f"use udsr; {spec}"), dict.fromkeys([*data.inputs, "y"], True))
    planner = Planner(bound, np.random.default_rng(0), deadline)
    return planner.plan(data), planner.hurried


def outline(node):
    return (node.kind, *map(outline, node.parts)) if node.parts else ", ".join(node.inputs)


@pytest.mark.parametrize("formula", ["a**2 / b + 1", "sin(2*a) * (b - 2)"])
def test_slopes_are_those_of_the_values_and_draws_span_the_error(formula):
    data = rows(formula, "ab", noise=0.01)
    surrogate = Surrogate(data, np.random.default_rng(0))
    points = np.random.default_rng(1).uniform(1, 2.5, (200, 2))
    values, step = surrogate.values(points), np.array([0, 1e-3])
    differences = (surrogate.values(points + step) - surrogate.values(points - step)) / 2e-3
    np.testing.assert_allclose(surrogate.slopes(points)[..., 1], differences, atol=1e-3)
    errors = (values[0] - value(formula, zip("ab", points.T, strict=True))) / values[1:].std(axis=0)
    assert 0.3 < np.sqrt(np.mean(errors**2)) < 2


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("formula", "names", "expected"),
    [
        (TANGLE.format("a", "b"), "ab", set()),
        (TANGLE.format("a", "b"), "abc", {"irrelevant"}),
        (TANGLE.format("a", "b") + " + sin(2*c)", "abc", {"sum", "symmetry"}),
        (TANGLE.format("a", "b") + " * sin(2*c)", "abc", {"product", "symmetry"}),
        (TANGLE.format("(a/2 + b/2)", "c"), "abc", {"a + b", "symmetry", "additivity"}),
        (TANGLE.format("(a / b)", "c"), "abc", {"a / b", "symmetry", "additivity"}),
        ("sin(a**2 + log(b))", "ab", {"composition", "additivity"}),
        ("sin(1.7*sin(2*a) + b**3/5)", "ab", {"additivity"}),
    ],
)
def test_each_structure_is_found_and_no_other(formula, names, expected, noise):
    assert findings(rows(formula, names, noise)) == expected


@pytest.mark.parametrize(
    ("formula", "names", "additive"),
    [("sin(1.5*a + b**2/2 + {}*a*a*b*b/50)", "ab", True), ("sin(a*b + {}*a*c/4) + a*b*c", "abc", False)],
)
def test_under_noise_a_slight_departure_from_an_inner_function_is_refuted(formula, names, additive):
    for departure in (0, 1):
        data = rows(formula.format(departure), names, noise=0.02)
        structure = Structure(data, Surrogate(data, np.random.default_rng(0)), ())
        assert Nested(structure, (0, 1), additive).holds() == (not departure)


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize(
    ("formula", "names", "scale", "groups"),
    [
        ("a * b**2 / c * (2 + sin(d / b))", "abcd", "a * b**2 / c", ["b / d"]),
        ("sqrt(a) / b * (cos(2 * c) + a / b) ** 2", "abc", None, ["a / b", "c"]),
    ],
)
def test_inputs_that_scale_together_leave_fewer_groups(formula, names, scale, groups, noise):
    data = rows(formula, names, noise)
    found = plan(data)[0]
    assert found.tree.kind == "scaling"
    if scale:  # it may hold any power of the group
        logs = np.log([value(text, data.inputs) for text in (scale, *groups)])
        (column,) = found.parts[0].columns.values()
        assert abs(np.corrcoef(np.log(evaluate(column, data.inputs)), logs[1])[0, 1]) > 1 - 1e-9
        ratio = np.log(evaluate(found.template, {**data.inputs, "f1": 1.0})) - logs[0]
        assert np.linalg.matrix_rank(np.array([ratio, logs[1]]), 1e-9) == 1
    assert len(found.tree.parts[0].inputs) == len(groups)


def test_an_odd_power_is_not_rounded_into_a_scaling():
    assert plan(rows("a**1.08 * (2 + sin(3 * b))", "ab"))[0].tree.kind == "product"


def test_pure_noise_has_no_structure():
    data = rows("a", "abc")
    assert plan(Dataset(data.inputs, np.random.default_rng(1).normal(size=data.rows))) == (None, False)


@pytest.mark.parametrize("scale", [1, 1e-30])
def test_the_analysis_recurses(scale):
    data = rows(f"{scale} * (sin(2*a) + 1/b) * cos(c - d)", "abcde", count=400)
    tree = plan(data)[0].tree
    assert outline(tree) == ("irrelevant", ("merge", ("product", ("sum", "a", "b"), "c - d")))


def test_a_term_splits_into_factors_whatever_its_offset():
    tree = plan(rows("sin(2*a) * (1 + log(b)) + cos(3*c) + 5", "abc"))[0].tree
    assert outline(tree) == ("sum", ("product", "a", "b"), "c")


def test_a_constant_column_is_irrelevant():
    data = rows("sin(a)", "a")
    tree = plan(Dataset({**data.inputs, "b": np.ones(data.rows)}, data.target))[0].tree
    assert outline(tree) == ("irrelevant", "a")


def test_an_input_with_two_levels_separates():
    a, b = rows("a", "ab").inputs.values()
    data = Dataset({"a": a, "b": np.round(b)}, np.sin(3 * a) + np.round(b))
    assert outline(plan(data)[0].tree) == ("sum", "a", "b")


def test_only_the_library_s_operators_join_parts():
    data = rows("sin(2*a) + 1/b", "ab")
    assert outline(plan(data)[0].tree) == ("sum", "a", "b")
    assert plan(data, "data { target y }; library -= { + - }")[0] is None


def test_units_reduce_to_groups_with_consts_and_roots():
    spec = "data { target y : s; input a : m; input b : m }; const g = 9.8 : m/s^2"
    found = plan(rows("sqrt(a / 9.8) * sin(b / a)", "ab"), spec)[0]
    assert outline(found.tree) in [("dimensionless", "b/a"), ("dimensionless", "a/b")]


def test_the_deadline_ends_the_analysis():
    assert plan(rows("sin(2*a) + 1/b", "ab"), deadline=0) == (None, True)
