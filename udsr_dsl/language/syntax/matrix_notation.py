"""The notation of matrices: letters side by side multiply, `'` transposes and `.*` is elementwise."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from udsr_dsl.errors import fault
from udsr_dsl.expression.tree import Apply, Expr, Symbol
from udsr_dsl.language.limits import MAX_SIZE
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import Alternative
from udsr_dsl.language.syntax.parse_errors import parse_or_explain
from udsr_dsl.language.syntax.parser import Node
from udsr_dsl.language.syntax.scanner import BREAK, NAME, SIGN, Lexeme, merged, scan

_LETTER = re.compile("exp|[GMBC]")
_OPERATORS = {"binary": "+", "matrix_times": "*", "elementwise": ".*", "transpose": "'", "exponential": "exp"}


def parsed(lexemes: Sequence[Lexeme], start: str) -> Node:
    """In a structure `GM'` is three lexemes. In a rule or a set, `M'` and `.*` each name a token."""
    is_structure = start in ("matrix_production", "structure")

    def merge(last: Lexeme, text: str) -> tuple[str, str] | None:
        is_one = (text := last.text + text) == ".*" or (text in ("M'", "B'", "C'") and not is_structure)
        return (SIGN if is_structure else NAME, text) if is_one else None

    parts = (_letters(one) if is_structure and one.kind == NAME else [one] for one in merged(lexemes, merge))
    return parse_or_explain([lexeme for part in parts for lexeme in part], start)


def _letters(word: Lexeme) -> Iterator[Lexeme]:
    if _LETTER.sub("", word.text):
        hint = "a structure is made of G (Gaussian), M (clusters), B (bits), C (a running sum) and `exp`"
        raise fault("unknown-name", f"`{word.text}` is not a matrix", word.span, hint)
    for match in _LETTER.finditer(word.text):
        span = replace(word.span, column=word.span.column + match.start(), end=word.span.column + match.end())
        yield Lexeme(SIGN if match[0] == "exp" else NAME, match[0], span)


def read_line(line: Node) -> list[Alternative]:
    left, *sides = line.children
    return [Alternative(notation.word(left), _expression(side), {}, side.span) for side in sides]


def read_structure(text: str) -> Expr:
    if len(text) > MAX_SIZE:
        raise fault("too-large", f"a structure may have {MAX_SIZE:,} characters", None, "shorten it")
    if not (lexemes := [lexeme for lexeme in scan(text, "<formula>") if lexeme.kind != BREAK]):
        raise fault("syntax", "the structure is empty", None, "a structure reads like `M(GM'+G)+G`")
    return _expression(parsed(lexemes, "structure").children[0])


def _expression(node: Node) -> Expr:
    if node.kind == NAME:
        return Symbol(node.text, node.span)
    operands = tuple(_expression(child) for child in node.children if child.kind != SIGN)
    return Apply(_OPERATORS[node.kind], operands, node.span)
