"""One logical line to a parse tree, by grammars/sr.lark. No Lark object leaves this module."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken, __version__ as LARK_VERSION
from lark.lexer import Lexer

from udsr_dsl.cache import digest_of, keep, recall
from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.language.limits import MAX_DEPTH
from udsr_dsl.language.syntax.scanner import HOLE, NAME, NUMBER, STRING, Lexeme, covering

END = "$END"

_STARTS = [
    "statement",
    "columns",
    "tokens",
    "rule",
    "component",
    "limit",
    "production",
    "property",
    "formula",
    "matrix_production",
    "structure",
]
_MEANINGFUL_SIGNS = frozenset(
    {"+", "-", "*", "/", "^", "**", "+=", "-=", "<", "<=", "≤", ">", ">=", "≥", "%", "°"}
)
# The nodes that can stand above a formula, such as a statement, a call of LINEAR and a list.
_ENCLOSING_LEVELS = 5


@dataclass(frozen=True)
class Node:
    """`kind` is a name from the grammar, or for a leaf the lexeme's kind. Keywords and commas are gone."""

    kind: str
    span: Span
    text: str = ""
    children: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Stuck:
    """How far a line could be read, and what could have come next: words, signs, lexeme kinds or END."""

    position: int
    expected: frozenset[str]


@cache
def grammar_folder() -> Path:
    package = Path(__file__).resolve().parents[2]
    installed = package / "grammars"
    return installed if installed.is_dir() else package.parent / "grammars"


class _NoLexer(Lexer):
    """Lexemes come from the scanner. This spares Lark from compiling a lexer of its own."""

    def __init__(self, _configuration: Any) -> None:
        pass

    def lex(self, *_arguments: Any) -> Any:
        raise NotImplementedError


@cache
def _grammar() -> tuple[Lark, dict[str, str]]:
    """The parser, and Lark's name for each keyword and sign."""
    text = (grammar_folder() / "sr.lark").read_text(encoding="utf-8")
    name = f"grammar-{digest_of(text, Path(__file__).read_bytes(), LARK_VERSION, sys.version)}.lark"
    if saved := recall(name):  # building its tables takes a tenth of a short run
        lark = Lark.load(io.BytesIO(saved))
    else:
        lark = Lark(text, parser="lalr", lexer=_NoLexer, start=_STARTS, keep_all_tokens=True)
        lark.save(file := io.BytesIO())
        keep(name, file.getvalue())
    return lark, {terminal.pattern.value: terminal.name for terminal in lark.terminals}


def parse(lexemes: Sequence[Lexeme], start: str) -> Node | Stuck:
    """The first reading that fits, or else the one that gets furthest."""
    # In `no only under sin` both readings fit. A column called `no` is likelier than one called `only`.
    subject_first = start == "rule" and [lexeme.text for lexeme in lexemes[1:3]] == ["only", "under"]
    readings = [frozenset({0} if subject_first else ())]
    furthest = Stuck(-1, frozenset())
    while readings:
        names = readings.pop()
        outcome, doubtful = _attempt(lexemes, start, names)
        if not isinstance(outcome, Stuck):
            return _node(outcome, lexemes, depth=0)
        if outcome.position > furthest.position:
            furthest = outcome
        readings += [names | {position} for position in doubtful if position > max(names, default=-1)]
    return furthest


def _attempt(lexemes: Sequence[Lexeme], start: str, names: frozenset[int]) -> tuple[Tree | Stuck, list[int]]:
    """Read the words at `names` as names. Also returns where a keyword was read but a name would fit."""
    lark, terminals = _grammar()
    parser = lark.parse_interactive("", start=start)
    doubtful: list[int] = []
    position = 0
    try:
        for position, lexeme in enumerate(lexemes):
            kind = terminals.get(lexeme.text, lexeme.kind)
            if lexeme.kind == NAME and (position in names or kind not in parser.choices()):
                kind = NAME
            elif lexeme.kind == NAME and kind != NAME and NAME in parser.choices():
                doubtful.append(position)
            parser.feed_token(Token(kind, lexeme.text, start_pos=position))
        position = len(lexemes)
        return parser.feed_token(Token(END, "")), doubtful
    except UnexpectedToken:
        words = {name: word for word, name in terminals.items()}
        return Stuck(position, frozenset(words.get(name, name) for name in parser.accepts())), doubtful


def _node(tree: Tree | Token, lexemes: Sequence[Lexeme], depth: int) -> Node:
    while isinstance(tree, Tree) and tree.data == "group":
        tree = tree.children[1]
    if isinstance(tree, Token):
        lexeme = lexemes[tree.start_pos or 0]
        return Node(lexeme.kind, lexeme.span, lexeme.text)
    span = covering(_edge(tree, lexemes, 0), _edge(tree, lexemes, -1))
    if depth > MAX_DEPTH + _ENCLOSING_LEVELS:
        raise too_deep(span)
    children = [_node(child, lexemes, depth + 1) for child in tree.children if _meaningful(child)]
    return Node(str(tree.data), span, children=tuple(children))


def _meaningful(child: Tree | Token) -> bool:
    return isinstance(child, Tree) or child.type in (NAME, NUMBER, STRING, HOLE) or child in _MEANINGFUL_SIGNS


def _edge(tree: Tree | Token, lexemes: Sequence[Lexeme], side: int) -> Span:
    while isinstance(tree, Tree):
        tree = tree.children[side]
    return lexemes[tree.start_pos or 0].span


def too_deep(span: Span | None) -> SpecError:
    return fault(
        "too-large",
        f"this formula is more than {MAX_DEPTH} levels deep",
        span,
        "each operator of a long sum or product adds a level: shorten it, or group its terms in parentheses",
    )
