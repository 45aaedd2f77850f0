"""The shipped weights read the data, whatever the library, and leave room to explore."""

import numpy as np
import pytest
from fitting_harness import Fitter
from search_harness import Learner
from searches import assert_formula, outcome, table

import udsr_dsl
from udsr_dsl.formulas.components.pretrained.weights import SHIPPED

RANGES = dict.fromkeys("abcd", (1, 3))


def learner(columns, text="", pipeline="pretrained", seed=0):
    return Learner(f"use udsr; data {{ target y }}; {text}\npipeline {{ {pipeline} }}", seed, columns)


def share(samples, token):
    return np.mean([token in tokens for tokens in samples])


def test_the_shipped_file_is_small():
    assert SHIPPED.stat().st_size < 1e6


def test_samples_use_the_inputs_and_functions_that_the_data_show():
    samples = learner(table("exp(b) * sin(d)", 200, **RANGES)).sample(500)
    assert min(share(samples, "b"), share(samples, "d")) > 2 * max(share(samples, "a"), share(samples, "c"))
    assert share(samples, "exp") > share(learner(table("b / d", 200, **RANGES)).sample(500), "exp") + 0.1


def test_it_remembers_which_of_several_like_inputs_it_has_used():
    policy = learner(table("a * b * c / d", 200, **RANGES))
    law, repeating = policy.probabilities([["/", "*", "a", "*", "b", last, "d"] for last in "ca"])
    assert law > 3 * repeating


def test_first_samples_fit_better_than_those_of_the_priors():
    gains = []
    for formula in ["a * b / c", "exp(a) / d + b", "log(a + b) * c", "sin(a * b) + d", "sqrt(a + exp(c))"]:
        columns = table(formula, 200, **RANGES)
        fitter = Fitter("use udsr; data { target y }; library -= { LINEAR }", columns)
        with_weights, without = (
            fitter.screen(learner(columns, "library -= { LINEAR }", pipeline).sample(300)).min()
            for pipeline in ("pretrained", "dsr")
        )
        gains.append(with_weights < without)
    assert sum(gains) >= 4


def test_it_explores_even_where_the_answer_is_plain():
    samples = learner(table("a * b", 200, **RANGES)).sample(1_000)
    assert len(set(map(tuple, samples))) > 500
    assert all(share(samples, token) > 0.01 for token in ["c", "d", "sin", "log", "CONST", "LINEAR"])


def test_the_order_of_the_columns_does_not_matter():
    columns = table("a / exp(c) + b", 100, **RANGES)
    one, other = learner(columns), learner(dict(reversed(columns.items())))
    samples = one.sample(20)
    np.testing.assert_allclose(np.log(one.probabilities(samples)), np.log(other.probabilities(samples)), 1e-3)


def test_a_def_is_known_by_what_it_computes():
    columns, library = table("exp(a) + b", **RANGES), "def grow(u) = 1 / exp(-u); library { + * sin %s }"
    built_in = learner(columns, library % "exp").probabilities([["+", "exp", "a", "b"]])
    defined = learner(columns, library % "grow").probabilities([["+", "grow", "a", "b"]])
    assert defined == pytest.approx(built_in, rel=1e-3)


def test_features_and_the_arguments_of_holes_are_read_as_columns():
    columns, sample = table("sin(a / b)", **RANGES), [["sin", "p"], ["*", "p", "c"]]
    derived = learner(columns, "feature p = a / b; library -= { LINEAR }")
    given = learner(columns | {"p": columns["a"] / columns["b"]}, "library -= { LINEAR }")
    np.testing.assert_allclose(derived.probabilities(sample), given.probabilities(sample), 1e-3)
    samples = learner(table("a * exp(c)", 200, **RANGES), "model y = a * ?f(b, c)").sample(300)
    assert share(samples, "c") > 2 * share(samples, "b")


@pytest.mark.parametrize(
    ("columns", "text"),
    [
        (table("a * b", a=(1e-30, 9e-30), b=(1e100, 1e101)), ""),
        (table("a", a=(-1, 1), b=(-1e300, 1e300), c=(0, 0), d=(5, 5)), "library -= { LINEAR }"),
        (table("a + b", 2, **RANGES), ""),
        (table("a + b", 1_000_000, a=(0, 1), b=(0, 1)), ""),
        (table("x0", 30, **{f"x{i}": (0, 1) for i in range(200)}), "library -= { LINEAR }"),
        (table("a", **RANGES), "param k; def mix(u, v, w, z) = k * u + v * w / z + a; library += { mix pi }"),
        (table("a", **RANGES), "param k; model y = ?f(k * a, log(b - 2)) + ?g(k) * LINEAR([1, c])"),
    ],
    ids=["magnitudes", "flat columns", "2 rows", "a million rows", "200 inputs", "a wide def", "holes"],
)
def test_any_problem_gets_a_sound_policy(columns, text):
    policy = learner(columns, text)
    samples = policy.sample(100)
    assert len(set(map(tuple, samples))) > 10
    assert np.abs(policy.logits_both_ways(samples)).max() < 20


def test_it_learns_only_with_dsr():
    columns, batch = table("a * b", **RANGES), [["+", "c", "d"], ["*", "a", "b"], ["-", "a", "b"]]
    for pipeline, learns in [("pretrained", False), ("pretrained; dsr(epsilon = 0.9)", True)]:
        policy = learner(columns, pipeline=pipeline)
        before = policy.probabilities(batch)
        policy.learn(batch, [0.01, 1, 2])
        assert (policy.probabilities(batch)[0] > before[0]) == learns


def test_more_units_start_from_the_same_policy():
    columns = table("a * b", **RANGES)
    usual, wide = (learner(columns, pipeline=f"pretrained; dsr(hidden = {units})") for units in (32, 50))
    samples = usual.sample(20)
    np.testing.assert_allclose(wide.probabilities(samples), usual.probabilities(samples), 1e-3)
    np.testing.assert_allclose(*wide.logits_both_ways(samples), atol=1e-4)


def test_a_search_under_units_succeeds_and_repeats():
    spec = "data { target y : N; input m : kg; input v : m/s; input r : m }; pipeline { pretrained; dsr }"
    columns = table("m * v**2 / r", m=(1e-30, 9e-30), v=(1e6, 9e6), r=(1e-10, 9e-10))
    one, other = (udsr_dsl.compile(spec).run(columns, evaluations=500, seed=0, jobs=1) for _ in range(2))
    assert_formula(one.best.text, "m * v**2 / r", m=(1, 2), v=(1, 2), r=(1, 2))
    assert outcome(one.to_dict()) == outcome(other.to_dict())
