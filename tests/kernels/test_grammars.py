"""A user's grammar and constraints bound what is sampled, admitted and listed, and lose nothing."""

import itertools
import json
import re

import numpy as np
import pytest
from harness import udsr

import udsr_dsl
from udsr_dsl.kernels.kernel import node
from udsr_dsl.kernels.space import Space
from udsr_dsl.language.binding.kernels import bind
from udsr_dsl.language.spec import read_spec

HEAD = "use kernels\ndata { target y; input t }\n"
T = np.linspace(0, 12, 48)
DATA = {"t": T, "y": T / 4 + np.sin(2 * np.pi * T / 2.3) + np.random.default_rng(0).normal(0, 0.1, 48)}


def space_of(text):
    return Space(bind(read_spec(HEAD + text).program, None))


def derivations(productions, left, size):
    """Every binary tree of this size that the productions spell out, with no regard to equivalence."""
    for one in productions[left]:
        if not one.children and size == 1:
            yield node(one.kind, one.columns[0])
        for first in range(1, size - 1, 2) if one.children else ():
            firsts = derivations(productions, one.children[0], first)
            seconds = derivations(productions, one.children[1], size - 1 - first)
            yield from (node(one.kind, one.columns[0], pair) for pair in itertools.product(firsts, seconds))


EVERYTHING = space_of("grammar { K -> K + K | K * K | CP(K, K) | SE | PER }").productions
UNIVERSE = {kernel.key: kernel for size in (1, 3, 5, 7) for kernel in derivations(EVERYTHING, 0, size)}


@pytest.mark.parametrize(
    "grammar",
    [
        "K -> T | T + K; T -> SE | PER | SE * T",
        "K -> SE + SE * PER | K + PER * PER",
        "K -> A * B; A -> A * A | SE; B -> B * B | PER | SE + B",
        "K -> CP(A, SE) | A; A -> PER + A + SE | K * PER | PER",
        "K -> A + A; A -> B; B -> A | SE + PER | PER",
    ],
)
def test_admission_is_derivation_up_to_order_and_grouping(grammar):
    space = space_of(f"grammar {{ {grammar} }}")
    derived = {kernel.key for size in (1, 3, 5, 7) for kernel in derivations(space.productions, 0, size)}
    assert derived
    assert {key for key, kernel in UNIVERSE.items() if space.admits(kernel)} == derived


def count(tokens, *kinds):
    return sum(token.split("(")[0] in kinds for token in tokens)


BOUNDS = {
    "grammar { K -> K + K | SE | LIN }": lambda tokens: count(tokens, "+", "SE", "LIN") == len(tokens),
    "constraints { at most 0 PER, CP, CW; length 1..5 }": (
        lambda tokens: len(tokens) <= 5 and not count(tokens, "PER", "CP", "CW")
    ),
    "constraints { exactly 2 LIN; at least 3 RQ }": lambda tokens: (
        count(tokens, "LIN") == 2 and count(tokens, "RQ") > 2
    ),
    "set rough = RQ, WN\nconstraints { exclusive rough, PER; length 7..9 }": (
        lambda tokens: len(tokens) in (7, 9) and not (count(tokens, "RQ", "WN") and count(tokens, "PER"))
    ),
    "grammar { K -> LIN | K + SE * PER }": (
        lambda tokens: (
            count(tokens, "LIN") == 1 and count(tokens, "SE") == count(tokens, "PER") == count(tokens, "*")
        )
    ),
}


@pytest.mark.parametrize("text", BOUNDS)
def test_samples_and_the_front_obey_the_spec(text, tmp_path):
    (spec := tmp_path / "spec.sr").write_text(HEAD + text)
    drawn = [
        json.loads(line)["tokens"]
        for line in udsr("sample", spec, "-n", 20, "--seed", 0, "--json").stdout.splitlines()
    ]
    front = udsr_dsl.load(spec).run(DATA, evaluations=30, seed=0, jobs=1).to_dict()["front"]
    assert len(drawn) == 20
    assert all(map(BOUNDS[text], drawn + [member["tokens"] for member in front]))
    assert udsr("explain", spec, "--formula", front[-1]["structure"]).exit_code == 0


def test_the_search_takes_steps_that_only_the_grammar_has():
    spec = udsr_dsl.compile(HEAD + "grammar { K -> LIN | K + C * (PER + WN) }")
    result = spec.run(DATA, evaluations=30, seed=0, jobs=1)
    assert re.fullmatch(r"(C \* \(PER\(t\) \+ WN\) \+ )+LIN\(t\)", result.structure)
    assert result.periods[0] == pytest.approx(2.3, 0.02)


def test_a_grammar_of_one_kernel_is_a_fit_that_ends_by_itself():
    result = udsr_dsl.compile(HEAD + "grammar { K -> PER + LIN }").run(DATA, time=600, seed=0, jobs=1)
    assert (result.structure, result.stopped) == ("LIN(t) + PER(t)", "settled")
    assert result.periods == [pytest.approx(2.3, 0.02)]


@pytest.mark.parametrize(
    ("text", "kernel", "objection"),
    [
        ("", "y ~ CW(a, SE(a) * PER(b), C) + WN", None),
        ("grammar { K -> SE(a) * PER(b) + LIN }", "LIN(b) + PER * SE", None),
        (
            "grammar { K -> SE(a) * PER(b) + LIN }",
            "LIN(b) + PER(a) * SE(a)",
            "the grammar does not derive it",
        ),
        ("grammar -= { K -> CP(K, K) }", "CP(SE, SE)", "the grammar does not derive it"),
        ("set smooth = SE, RQ\ngrammar { K -> smooth | K + K }", "RQ(a) + SE(b)", None),
        ("constraints { at most 1 PER }", "PER(a) + PER(b)", "spec.sr:3:15: breaks `at most 1 PER`"),
        ("constraints { at least 1 b }", "SE(a)", "breaks `at least 1 b`"),
        ("constraints { no + under * }", "SE(a) * (C + LIN(a))", "breaks `no + under *`"),
    ],
)
def test_explain(text, kernel, objection, tmp_path):
    (spec := tmp_path / "spec.sr").write_text(f"use kernels\ndata {{ target y; input a, b }}\n{text}")
    outcome = udsr("explain", spec, "--formula", kernel)
    assert outcome.exit_code == bool(objection)
    assert (objection or "Admitted") in outcome.stdout


def test_check_restates_the_spec_and_counts_a_small_space(tmp_path):
    (spec := tmp_path / "spec.sr").write_text(
        "use kernels\ngrammar { K -> K + K | SE(u) | PER(u) }\nconstraints { length 1..5 }"
    )
    text = udsr("check", spec).stdout
    assert "input  u" in text
    assert "K -> K + K | SE(u) | PER(u)" in text
    assert "  9 kernels" in text


@pytest.mark.parametrize(
    ("text", "culprit", "message"),
    [
        ("library { + * }", "library", "`library` does not apply to kernels"),
        ("require { y > 0 }", "require", "`require` does not apply to kernels"),
        ("pipeline { gp }", "pipeline", "`pipeline` does not apply to kernels"),
        ("param k", "k", "`param` does not apply to kernels"),
        ("data { group g }", "g", "`group` does not apply to kernels"),
        ("data { input u in 0..1 }", "0..1", "range does not apply to kernels"),
        ("constraints { no inverse pairs }", "no inverse pairs", "does not apply to kernels"),
        ("constraints { at most 1 PERR }", "PERR", "did you mean `PER`"),
        ("grammar { K -> K - K | SE }", "-", "is not a kernel"),
        ("grammar { K -> 2 * SE }", "2", "a number cannot stand in a kernel"),
        ("grammar { K -> CONST | SE }", "CONST", "did you mean `C`"),
        ("grammar { K -> SE(u) }", "u", "`u` is not an input"),
        ("grammar { K -> t }", "t", "`t` is an input, not a kernel"),
        ("grammar { K -> CP(SE) }", "CP", "cannot take 1 argument"),
        ("grammar { K -> K + K }", "K", "never ends"),
        ("grammar { SE -> RQ }", "SE", "cannot name a rule"),
        ("grammar { K -> SE | K + SE }; constraints { at least 1 PER }", "at least 1 PER", "no kernel obeys"),
        ("constraints { length 2..2 }", "length 2..2", "no kernel obeys"),
    ],
)
def test_faults_point_at_their_cause(text, culprit, message, tmp_path):
    (spec := tmp_path / "spec.sr").write_text(HEAD + text)
    outcome = udsr("check", spec)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    line, carets = outcome.stderr.splitlines()[1:3]
    assert line[slice(*re.search(r"\^+", carets).span())] == culprit
