"""Why a line does not parse, in the user's words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from udsr_dsl.errors import Span, SpecError, closest, fault
from udsr_dsl.language.rules import kinds
from udsr_dsl.language.syntax.parser import END, Node, Stuck, parse
from udsr_dsl.language.syntax.scanner import (
    HOLE,
    NAME,
    NUMBER,
    SIGN,
    STRING,
    Lexeme,
    covering,
    touching,
    unclosed_brackets,
)
from udsr_dsl.numerics.likelihoods import NOISES

_STATEMENT_EXAMPLES = {
    "use": 'write `use standard`, or `use "base.sr"` for a file of your own',
    "const": "a const reads like `const g = 9.81`, or `const g = 9.81 : m/s^2`",
    "param": "a param reads like `param k`, or in full `param k = 2 +- 0.5 : 1/s in 0..10 per group`",
    "unit": "a unit reads like `unit furlong = 201.168 m`",
    "noise": "write " + " or ".join(", ".join(f"`noise {name}`" for name in NOISES).rsplit(", ", 1)),
    "holdout": 'write `holdout 20%`, `holdout 20% by group`, `holdout group "B"` or `holdout x in 5..inf`',
    "model": "a model reads like `model y = k * x + ?f(z)`",
    "guess": "a guess reads like `guess y = k * x^2`",
    "hole": "write `hole f { library { + * CONST }; constraints { length 1..9 } }`",
    "grammar": "a grammar reads like `grammar { S -> x | CONST * S | S + S }`",
    "require": "write `require { y > 0; y increasing in x }`",
    "feature": "a feature reads like `feature ratio = a / b`",
    "def": "a def reads like `def bump(u) = exp(-u^2)`",
    "set": "a set reads like `set growth = exp, square`",
    "basis": "a basis reads like `basis b = [1, x, sin(x)]` or `basis b = monomials(inputs, degree = 2)`",
    "data": "a data block reads like `data { target y; input a, b }`",
    "library": "write `library { + * sin }`, or amend it with `library += { cos }` or `-=`",
    "constraints": "write `constraints { length 1..20 }`, or remove rules with `constraints -= { ... }`",
    "pipeline": "write `pipeline { dsr; gp }`, or amend it with `pipeline += { ... }` or `-=`",
    "stop": "write `stop { time 30 s }`, or amend it with `stop += { ... }` or `-=`",
}
_LINE_EXAMPLES = {
    "statement": f"a statement starts with one of: {', '.join(_STATEMENT_EXAMPLES)}",
    "columns": 'lines of `data` read like `target y`, `input a, b` or `input L = "Length" : m in 0..5`',
    "tokens": "tokens are separated by spaces, as in `library { + * sin CONST LINEAR(b, terms = 3) }`",
    "rule": kinds.HINT,
    "component": "components read like `dsr` or `gp(generations = 10)`, with `;` or a line break between",
    "limit": "limits read like `time 30 s` or `evaluations 100000`, with `;` or a line break between",
    "production": "rules read like `Sum -> Term | Term + Sum`, one to a line",
    "property": "write `y > 0`, `y in 0..1`, `y increasing in x`, `y = 0 at x = 0` or `y -> 0 as x -> inf`",
    "formula": "a formula reads like `2 * sin(x) + x^2`",
    "matrix_production": "rules read like `G -> G G + G | G M' + G | exp(G) .* G`, one to a line",
    "structure": "a structure reads like `M(GM'+G)+G` or `(exp(G).*G)G+G`",
}
_KINDS = {NAME: "a name", NUMBER: "a number", STRING: "text in double quotes", END: "the end of the line"}
_OPERATORS = frozenset({"+", "-", "*", "/", "^", "**"})


def parse_or_explain(lexemes: Sequence[Lexeme], start: str) -> Node:
    outcome = parse(lexemes, start)
    if isinstance(outcome, Node):
        return outcome
    raise (
        _misspelt_keyword(lexemes, start, outcome)
        or _unclosed(lexemes, outcome)
        or _unexpected(lexemes, start, outcome)
    )


def _misspelt_keyword(lexemes: Sequence[Lexeme], start: str, stuck: Stuck) -> SpecError | None:
    # Where a name may stand, a misspelt keyword passes as one and the parser stops a word later.
    for position in (stuck.position, stuck.position - 1):
        if not 0 <= position < len(lexemes) or lexemes[position].kind != NAME:
            continue
        word = lexemes[position]
        there = parse([*lexemes[:position], Lexeme(SIGN, "", word.span)], start)
        assert isinstance(there, Stuck)
        keyword = closest(word.text, filter(str.islower, there.expected))
        if keyword is None or keyword == word.text:
            continue
        mended = parse([*lexemes[:position], replace(word, text=keyword), *lexemes[position + 1 :]], start)
        if isinstance(mended, Node) or mended.position > stuck.position:
            return fault("syntax", f"unknown word `{word.text}`", word.span, f"did you mean `{keyword}`?")
    return None


def _unclosed(lexemes: Sequence[Lexeme], stuck: Stuck) -> SpecError | None:
    if stuck.position < len(lexemes) or not (unclosed := unclosed_brackets(lexemes)):
        return None
    opener = lexemes[unclosed[-1]]
    closer = ")" if opener.text == "(" else "]"
    return fault("syntax", f"this `{opener.text}` is never closed", opener.span, f"add its `{closer}`")


def _unexpected(lexemes: Sequence[Lexeme], start: str, stuck: Stuck) -> SpecError:
    hint = _LINE_EXAMPLES[start]
    if start == "statement":
        hint = _STATEMENT_EXAMPLES.get(lexemes[0].text, hint)
    if start == "rule" and stuck.position == 1 and stuck.expected <= {",", "only"}:
        return fault("syntax", "this is not a rule", covering(lexemes[0].span, lexemes[-1].span), hint)
    wanted = "a statement" if (start, stuck.position) == ("statement", 0) else _wanted(stuck.expected)
    if stuck.position == len(lexemes):
        return fault("syntax", f"expected {wanted}, but the line ends", _after(lexemes[-1].span), hint)
    culprit = lexemes[stuck.position]
    if culprit.text == '"':
        return fault("syntax", "this quotation mark is never closed", culprit.span, "close it on this line")
    shown = f"`{culprit.text[:40]}`" if culprit.text.isprintable() else ascii(culprit.text[:40])
    previous = lexemes[stuck.position - 1] if stuck.position else None
    if culprit.text == "." and previous and previous.kind == NUMBER and touching(previous.span, culprit.span):
        hint = f"a number never ends in a dot: write `{previous.text}`, and a range as `1..15`"
    elif start in ("matrix_production", "structure"):
        pass
    elif culprit.text in ("'", "“", "”", "‘", "’"):
        hint = 'text stands in straight double quotes, as in "Period (s)"'
    elif _in_a_unit(lexemes[: stuck.position], start):
        hint = "a unit reads like `m/s^2`, `N*m` or `J/(mol*K)`, with `*` for a product and `^` for a power"
    elif culprit.text == "?":
        hint = "a hole has a name and arguments, as in `?f(x)`"
    elif (
        start != "property"
        and {"*", "^"} <= stuck.expected
        and NAME not in stuck.expected
        and culprit.kind in (NAME, NUMBER)
    ):
        hint = "write `*` for a product, as in `2 * x`, and start a new statement on a new line"
    return fault("syntax", f"expected {wanted}, but found {shown}", culprit.span, hint)


def _in_a_unit(before: Sequence[Lexeme], start: str) -> bool:
    marks = [lexeme.text for lexeme in before if lexeme.text in (":", ",", "in", "per", "=")]
    return marks[-1:] == [":"] or (start == "statement" and bool(marks) and before[0].text == "unit")


def _wanted(expected: frozenset[str]) -> str:
    if "%" in expected and "*" not in expected:
        return "a unit"
    if "exp" in expected:
        return "a factor, `+`, `.*` or `'`" if "+" in expected else "G, M, B, C, `exp` or `(`"
    if "increasing" in expected:
        return "an operator, a comparison or a word such as `increasing`"
    if {NAME, "(", "["} <= expected:
        return "a number, a name or `(`"
    if {NAME, *_OPERATORS} <= expected:
        return "a rule" if "length" in expected and "no" in expected else "a token or a set"
    options = [f"`{word}`" for word in sorted(expected - _OPERATORS - {*_KINDS, HOLE, "±", "%", "°"})]
    if "*" in expected:
        options = ["an operator", *(option for option in options if option != "`(`")]
    options += [words for kind, words in _KINDS.items() if kind in expected]
    return " or ".join(filter(None, [", ".join(options[:-1]), options[-1]]))


def _after(span: Span) -> Span:
    return replace(span, column=span.end, end=span.end + 1)
