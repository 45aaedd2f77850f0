"""`udsr fmt` has one style, and changes nothing but the layout."""

import random
import re
from pathlib import Path

import pytest
from harness import udsr

from udsr_dsl.editor.formatting import formatted
from udsr_dsl.errors import SpecError
from udsr_dsl.language.digest import same_statements
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.language.syntax.scanner import scan
from udsr_dsl.language.syntax.sources import read_program

ROOT = Path(__file__).parents[2]
SPECS = sorted(
    path for folder in ("examples", "grammars", "udsr_dsl") for path in (ROOT / folder).rglob("*.sr")
)

STYLE = {
    "data{target y;;input a ,b}": "data { target y; input a, b }",
    'data\n{\n\n\ttarget y="a#b"; input T:° C in 0 .. pi / 2\n\n\n sigma s:%\n\n}': (
        'data {\n  target y = "a#b"\n  input  T : °C in 0..pi/2\n\n  sigma  s : %\n}'
    ),
    "\n\nconst g=9.81:m / s ^ 2;param k=2+-.5:? in(-1)..1 per group\n\n": (
        "const g = 9.81 : m/s^2\nparam k = 2 +- .5 : ? in (-1)..1 per group"
    ),
    "param a = + -2, b in 1 + -2 .. 3": "param a = + -2, b in 1+ -2..3",
    "model y=- a ** - 2+-b*?f (x ^ (1 / 2),z)": "model y = -a**-2 + -b * ?f(x^(1/2), z)",
    "guess  mm : v=a/b": "guess mm: v = a / b",
    "holdout 20 %by group": "holdout 20% by group",
    "library+={-1  - 1 ^ CONST( range=-1 .. 1/ k )}": "library += { -1 - 1 ^ CONST(range = -1..1/k) }",
    "constraints{no  + ,^ under - 1;length 1 .. inf}": "constraints { no +, ^ under -1; length 1..inf }",
    "require{y->0 as x->-inf;0<y≤1}": "require { y -> 0 as x -> -inf; 0 < y ≤ 1 }",
    "grammar{#rules\nS->a#one\n#or\n|b*Long #two\nLong->c}": (
        "grammar {     #rules\n  S    -> a   #one\n        #or\n        | b * Long   #two\n  Long -> c\n}"
    ),
    "basis b=[#all\n1,f(x,\ny),\n]": "basis b = [   #all\n  1, f(x,\n    y),\n]",
    "hole f{library{+}\n   # last  \n}": "hole f {\n  library { + }\n  # last\n}",
    "use matrices\ngrammar{G->M(GM'+G)+exp (G).*G}\nconstraints{at most 1 M',.*}": (
        "use matrices\ngrammar { G -> M(GM' + G) + exp(G) .* G }\nconstraints { at most 1 M', .* }"
    ),
    'use "missing.sr";noise   nonsense': 'use "missing.sr"\nnoise nonsense',
}


@pytest.mark.parametrize(("text", "wanted"), STYLE.items())
def test_the_style(text, wanted):
    assert formatted(text, "a.sr") == wanted + "\n"


def test_every_spec_in_the_repository_is_formatted():
    """Saved runs among the fixtures stay as they were written."""
    assert len(SPECS) > 10
    assert udsr("fmt", "--check", *SPECS).output == ""


def meaning(text):
    program = read_program(text, None, faults := Faults())
    faults.raise_any()
    return CheckedSpec(program)


def comments(text):
    return [found[1].rstrip() for found in re.finditer(r'"[^"\n]*"|(#.*)', text) if found[1]]


def scrambled(text, rng):
    """Any white space, comments and `;` between the lexemes. That may break the spec, or change it."""
    lexemes, pieces, depth = list(scan(text, "")), [], 0
    for lexeme, following in zip(lexemes, [*lexemes[1:], lexemes[0]], strict=True):
        depth += (lexeme.text in "([") - (lexeme.text in ")]")
        breaks = ["\n", "\n\n\n\t", f' # {len(pieces)} "{{ \n', f"\n#{len(pieces)};\n \n"]
        gaps = [" ", " \t "] * 4
        if lexeme.text == "\n":
            pieces.append(rng.choice(breaks + [";", "; #\n;"] * (not depth and following.text != "|")))
            continue
        if depth or lexeme.text in "{;}" or following.text in "|{}":
            gaps += breaks
        if lexeme.span.end == following.span.column or {lexeme.text, following.text} & set("=,:(){}<>|"):
            gaps += ["", ""]
        is_one_sign = (lexeme.text + following.text in ("+-", ".*")) or following.text == "'"
        pieces += [lexeme.text, "" if is_one_sign and rng.random() < 0.9 else rng.choice(gaps)]
    return "".join(pieces)


def test_any_layout_keeps_its_meaning_and_comments_and_settles_at_once():
    pages = "".join(page.read_text("utf-8") for page in sorted((ROOT / "docs").glob("*.md")))
    texts = [*re.findall(r"^```sr\n(.*?)^```", pages, re.M | re.S), *STYLE] + [
        "grammar { S -> CONST(range = 0..1) * x | LINEAR([1, x]) + CONST }"
    ] * 3
    rng, tried = random.Random(0), 0
    for text in (scrambled(text, rng) for text in texts * 2):
        try:
            before = meaning(text)
        except SpecError:
            continue
        once, tried = formatted(text, "a.sr"), tried + 1
        assert same_statements(before, meaning(once)), text
        assert comments(once) == comments(text)
        assert formatted(once, "a.sr") == once, text
    assert tried > len(texts)


def test_the_comparison_of_meanings_sees_more_than_layout():
    for one, other in ("library { -1 }", "library { - 1 }"), ("require { y > 0 }", "require { y > 1 }"):
        assert not same_statements(meaning(one), meaning(other))


@pytest.mark.parametrize(
    "text",
    ["const  a =", "data  { target y", "noise  relative }", "library  { 1/2 }", "#" * 100_001 + " "],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_is_left_alone_and_the_others_are_not(tmp_path, text):
    (bad := tmp_path / "bad.sr").write_text(text)
    (good := tmp_path / "good.sr").write_text("noise  relative")
    outcome = udsr("fmt", bad, tmp_path / "absent.sr", good)
    assert outcome.exit_code == 2
    assert "bad.sr" in outcome.stderr
    assert "absent.sr" in outcome.stderr
    assert (bad.read_text(), good.read_text()) == (text, "noise relative\n")


def test_check_writes_nothing_and_line_ends_are_kept(tmp_path):
    (spec := tmp_path / "a.sr").write_bytes(text := "const  θ=1\r\n".encode())
    outcome = udsr("fmt", "--check", spec)
    assert (outcome.exit_code, outcome.stdout, spec.read_bytes()) == (1, f"Would reformat {spec}\n", text)
    assert udsr("fmt", spec).exit_code == udsr("fmt", "--check", spec).exit_code == 0
    assert spec.read_bytes() == "const θ = 1\r\n".encode()
