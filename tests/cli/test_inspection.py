"""`udsr check`, `udsr sample` and `udsr explain`, which look at a spec without searching."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import udsr
from plain_rules import broken
from plain_trees import from_text, from_tokens, trees_up_to

RULES = ["length 1..7", "no nested trig"]


def test_check_restates_columns_tokens_rules_and_budget():
    finished = udsr("check", "spec.sr", "data.csv")
    assert finished.exit_code == 0
    wanted = [r"target +y", r"input +x", r"input +z", "40 rows", r"\+ \* sin", "CONST", "1,500 evaluations"]
    wanted += [r"length 1\.\.7.*spec\.sr:4", r"no nested trig.*spec\.sr:5"]
    assert [pattern for pattern in wanted if not re.search(pattern, finished.stdout)] == []


def test_check_counts_a_small_space_exactly():
    Path("spec.sr").write_text(Path("spec.sr").read_text().replace("1..7", "1..5"))
    count = sum(not broken(tree, RULES) for tree in trees_up_to(["+", "*", "sin", "CONST", "x", "z"], 5))
    assert f"  {count:,} expressions" in udsr("check", "spec.sr", "data.csv").stdout


def test_check_without_data_says_that_it_assumes_the_inputs():
    finished = udsr("check", "spec.sr")
    assert finished.exit_code == 0
    assert "assumed" in finished.stdout


@pytest.mark.parametrize(
    ("arguments", "also"),
    [(["check", "spec.sr", "data.csv"], set()), (["--help"], {"numba", "pandas", "pint", "scipy.special"})],
    ids=["check", "help"],
)
def test_quick_commands_import_no_large_library(arguments, also):
    command = [sys.executable, "-X", "importtime", "-m", "udsr_dsl", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "udsr_dsl" in imported
    assert not imported & {"torch", "sympy", "sklearn", "matplotlib", "scipy.linalg", "distributed", *also}


def sampled(*flags):
    finished = udsr("sample", "spec.sr", "data.csv", *flags)
    assert finished.exit_code == 0
    return finished.stdout.splitlines()


def test_sample_prints_legal_expressions_as_tokens_or_as_text():
    trees = [from_tokens(json.loads(line)["tokens"]) for line in sampled("-n", 200, "--seed", 3, "--json")]
    assert len(trees) == 200
    assert not any(broken(tree, RULES) for tree in trees)
    assert list(map(from_text, sampled("-n", 200, "--seed", 3))) == trees


def test_sample_follows_its_seed_and_count():
    assert sampled("--seed", 1) == sampled("--seed", 1) != sampled("--seed", 2)
    assert sampled("-n", 0) == []


def explained(formula):
    """The exit status, the lines of the spec that are cited, and the text."""
    finished = udsr("explain", "spec.sr", "data.csv", "--formula", formula)
    lines = sorted(map(int, re.findall(r"^spec\.sr:(\d+):", finished.stdout, re.MULTILINE)))
    return finished.exit_code, lines, finished.stdout


@pytest.mark.parametrize("formula", ["x", "y = x * sin(z)", "2.5 * x + CONST", "x^2 + z", "x**3"])
def test_explain_admits(formula):
    assert explained(formula)[:2] == (0, [])


@pytest.mark.parametrize(
    ("formula", "lines", "cause"),
    [
        ("sin(x + sin(z))", [5], "no nested trig"),
        ("x + x + x + x + x", [4], "length 1..7"),
        ("sin(sin(x)) + x + x + x", [4, 5], "no nested trig"),
        ("exp(x)", [2], "`exp`"),
    ],
)
def test_explain_cites_the_lines_that_forbid(formula, lines, cause):
    status, cited, text = explained(formula)
    assert (status, cited) == (1, lines)
    assert cause in text


def test_explain_reads_a_polynomial_as_linear_and_applies_nesting_rules_to_its_terms():
    rules = "constraints { length 1..2 }\nconstraints { no z under log }"
    Path("spec.sr").write_text(f"use udsr; data {{ target y }}\n{rules}")
    status, _, text = explained("exp(1.2*x^3 + 3.4*x*z)")
    assert status == 0
    assert "exp LINEAR" in text
    assert explained("log(1.2*x^3 + 3.4*x*z)")[:2] == (1, [3])


def test_explain_agrees_with_the_plain_checker():
    Path("loose.sr").write_text(
        "data { target y; input x, z }; library { + * sin CONST }; constraints { length 3..9 }"
    )
    formulas = udsr("sample", "loose.sr", "-n", 40, "--seed", 0).stdout.splitlines()
    expected = [int(bool(broken(from_text(formula), RULES))) for formula in formulas]
    assert set(expected) == {0, 1}
    assert [explained(formula)[0] for formula in formulas] == expected
