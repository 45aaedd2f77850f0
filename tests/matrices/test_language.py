"""The notation of matrices, and what `check`, `sample` and `explain` make of a spec."""

import json

import pytest
from harness import udsr

import udsr_dsl
from udsr_dsl.errors import SpecError

SMALL = "use matrices\ngrammar { G -> G G + G | M G + G | G M' + G | exp(G) .* G }\n"


@pytest.fixture
def spec(tmp_path):
    def written(text, name="spec.sr"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return written


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("G", "G"),
        ("GG+G", "+ * G G G"),
        ("G + M * G", "+ * M G G"),
        ("M(GM'+G)+G", "+ * M + * G M' G G"),
        ("M (M G + G)' + G", "+ * M + * G M' G G"),
        ("(exp(GG+G).*G)G+G", "+ * .* exp + * G G G G G G"),
        ("(G∘exp(G)) G + G", "+ * .* exp G G G G"),
    ],
)
def test_spellings(spec, text, tokens):
    run = udsr("explain", spec(SMALL), "--formula", text)
    assert (run.exit_code, run.stdout.splitlines()[0]) == (0, f"Admitted, read as the tokens: {tokens}")


@pytest.mark.parametrize(
    ("more", "text", "objection"),
    [
        ("", "CG+G", "2:1: the grammar lacks `G -> CG+G`"),
        ("", "MG", "a sum is one product of two factors plus noise"),
        ("", "MG+GM'+G", "a sum is one product of two factors plus noise"),
        ("", "exp(G).*G", "it needs a term of noise"),
        ("", "((GG+G)G+G)(GG+G)+G", "within 3 productions"),
        ("grammar -= { G -> GG+G }", "GG+G", "the grammar lacks `G -> GG+G`"),
        ("constraints { at most 1 M }", "M(GM'+G)+G", "3:15: it breaks `at most 1 M`"),
        ("constraints { at most 0 M' }", "GM'+G", "it breaks `at most 0 M'`"),
        ("set sparse = exp, .*\nconstraints { no + under sparse }", "(exp(GG+G).*G)G+G", "4:15: it breaks"),
        ("constraints { no G beside M }", "M(GM'+G)+G", "it breaks `no G beside M`"),
        ("constraints { no G beside M }", "M(GG+G)+G", "every way to it passes a structure that breaks"),
        ("constraints { at least 1 M }", "G", "it breaks `at least 1 M`"),
    ],
)
def test_objections(spec, more, text, objection):
    run = udsr("explain", spec(SMALL + more), "--formula", text)
    assert run.exit_code == 1
    assert objection in run.stdout


@pytest.mark.parametrize(
    ("line", "culprit", "message"),
    [
        ("grammar { G -> G G }", "G G", "there is no initialiser for `G -> G G`"),
        ("grammar += { B -> M }", "M", "there is no initialiser for `B -> M`"),
        ("grammar { G -> M(GM'+G)+G }", "M(GM'+G)+G", "there is no initialiser"),
        ("grammar { G -> GX+G }", "GX", "`GX` is not a matrix"),
        ("grammar { G -> G G - G }", "-", "expected a factor, `+`, `.*` or `'`, but found `-`"),
        ("grammar { G -> 'G }", "'", "expected G, M, B, C, `exp` or `(`"),
        ("grammar { G -> M(G + G }", "(", "this `(` is never closed"),
        ("grammar { M -> B }", "grammar", "no rule of this grammar applies to the whole matrix"),
        ("grammar { G -> exp(G).*G }", "grammar", "no rule of this grammar applies to the whole matrix"),
        ("constraints { at most 1 sin }", "sin", "unknown name `sin`"),
        ("constraints { no inverse pairs }", "no inverse pairs", "does not apply to matrices"),
        ("constraints { at least 1 M; length 1..3 }", "length 1..3", "no structure of up to 3 productions"),
        ("library { + * }", "library", "`library` does not apply to matrices"),
        ("data { target y }", "y", "`target` does not apply to matrices"),
        ("data { input a : m }", "m", "takes no unit or range"),
        ("data { input a; ignore a }", "a", "declared twice"),
    ],
)
def test_faults(line, culprit, message):
    with pytest.raises(SpecError) as raised:
        udsr_dsl.compile(f"use matrices\n{line}")
    (found,) = raised.value.diagnostics
    assert (found.span.line, found.span.text) == (2, culprit)
    assert message in found.message


@pytest.mark.parametrize("text", ["", "x + G", "M(", "G" * 500, "(" * 3000])
def test_unreadable_structures(spec, text):
    assert udsr("explain", spec(SMALL), "--formula", text).exit_code == 2


def test_the_notation_is_inherited_through_a_file(spec):
    spec("use matrices", "base.sr")
    lines = udsr("check", spec('use "base.sr"\ngrammar { G -> GM\'+G }')).stdout.splitlines()
    assert lines[lines.index("Productions") + 1 : lines.index("Rules")] == ["  G -> GM'+G"]
    assert (
        "  4 structures of up to 3 productions: 1 at level 0, 1 at level 1, 1 at level 2, 1 at level 3"
        in lines
    )


def test_formulas_keep_their_own_notation():
    with pytest.raises(SpecError, match=r"write `\*` for a product"):
        udsr_dsl.compile("grammar { G -> M G + G }")


def test_samples_obey_the_spec(spec):
    path = spec(SMALL + "constraints { exactly 1 M; length 1..11 }")
    drawn = udsr("sample", path, "-n", 200, "--seed", 0, "--json").stdout.splitlines()
    samples = {tuple(json.loads(line)["tokens"]) for line in drawn}
    assert len(drawn) == 200
    assert len(samples) > 8
    for tokens in samples:
        assert tokens.count("M") + tokens.count("M'") == 1
        assert len(tokens) <= 11
        assert set(tokens) <= {"G", "M", "M'", "+", "*", "exp", ".*"}
    for text in set(udsr("sample", path, "-n", 8, "--seed", 1).stdout.splitlines()):
        assert udsr("explain", path, "--formula", text).exit_code == 0
