"""A rule that a user writes holds for every formula as printed, even when the data speak against it."""

import pytest
from harness import udsr
from plain_rules import broken
from plain_trees import from_text
from searches import assert_formula, search, table

import udsr_dsl

RANGES = {"x": (1, 3), "z": (1, 2)}


def listed(result):
    return [*result.front, *result.near_ties]


@pytest.mark.parametrize(
    ("truth", "rule"),
    [
        ("x*z + z**2", "at most 0 z"),
        ("x*z + x**2", "at most 1 x"),
        ("x*z + z**2", "exclusive x, z"),
        ("x*z + z**2 + x", "depth 1..3"),
        ("x/z", "at most 0 /"),
        ("x - 3*z", "at most 0 -"),
    ],
)
def test_no_listed_formula_breaks_the_rule(truth, rule):
    for model in listed(search(f"constraints {{ {rule} }}", table(truth, **RANGES), 500)):
        assert not broken(from_text(model.text), [rule]), model.text
        assert not broken(from_text(str(model)), [rule]), str(model)


@pytest.mark.parametrize(
    ("truth", "rule", "texts"),
    [
        ("0.7*x", "at most 0 /", {"0.7*x"}),
        ("x**2", "at most 0 ^", {"x*x"}),
        ("x - 3*z", "at least 1 +", {"x + (-3*z)", "-3*z + x"}),
    ],
)
def test_a_law_is_spelled_so_that_it_keeps_the_rule(truth, rule, texts):
    assert search(f"constraints {{ {rule} }}", table(truth, **RANGES), 1_500).best.text in texts


def test_a_true_count_does_not_cost_linear_the_law():
    spec = "library { LINEAR }; constraints { at most 1 x; at most 2 z }"
    assert_formula(search(spec, table("2*x*z + 3*z**2", **RANGES), 100).best.text, "2*x*z + 3*z**2", **RANGES)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    ("spec", "truth", "line"),
    [
        (
            "library { + LINEAR }; constraints { length 1..3; at least 1 z }",
            "2*x**2",
            "`at least 1 z`",
        ),
        ("grammar { S -> CONST*x + CONST*exp(z) }", "2*x", "the grammar"),
    ],
)
def test_a_term_that_only_a_rule_needs_stays_with_its_error_and_a_note(spec, truth, line, noise):
    result = search(spec, table(truth, noise=noise, **RANGES), 300)
    assert all("z" in map(str, model.expression.free_symbols) for model in listed(result))
    idle = min(result.best.constants, key=lambda constant: abs(constant.value))
    assert abs(idle.value) < max(1e-9, 4 * idle.error)
    assert any(line in note and "do not need" in note for note in result.notes)


def test_a_grammar_keeps_its_ones_and_signs():
    result = search("grammar { S -> CONST*x + CONST*exp(z) }", table("x - exp(z)/2", **RANGES), 100)
    assert result.best.text == "1*x + (-0.5*exp(z))"


def test_a_conversion_of_units_avoids_a_forbidden_sign():
    spec = "data { target y : km; input x : m }; library { + * CONST }; constraints { at most 0 / }"
    result = udsr_dsl.compile(spec).run(table("x/1000", x=(1, 3)), evaluations=300, seed=0)
    assert result.best.text == "0.001*x"


@pytest.mark.parametrize(
    ("rule", "formula", "status"),
    [
        ("at most 0 z", "2.5*x*z + 1.5", 1),
        ("at most 0 z", "q", 1),
        ("at most 0 z", "2.5*x + 1.5", 0),
        ("at least 1 z", "x + z - z", 1),
        ("at least 1 z", "x + cbrt(z) - cbrt(z)", 1),
        ("at least 1 q", "x + q", 0),
        ("only inputs under log", "log(q)", 0),
        ("no exp under log", "log(x + q)", 1),
    ],
)
def test_explain_judges_the_printed_form_too(rule, formula, status, tmp_path):
    text = f"data {{ target y; input x, z }}; feature q = x * exp(z); constraints {{ {rule} }}"
    text += "; library += { cbrt }"
    (spec := tmp_path / "spec.sr").write_text(text)
    assert udsr("explain", spec, "--formula", formula).exit_code == status
