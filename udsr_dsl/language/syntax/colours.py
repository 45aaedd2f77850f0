"""Colours for specs: one table of patterns, behind the Pygments lexer and the TextMate grammar."""

from __future__ import annotations

import re
from collections.abc import Iterable
from html import escape
from typing import Any, NamedTuple

from pygments import token
from pygments.lexer import RegexLexer, bygroups

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.language.syntax.parser import grammar_folder


class Colour(NamedTuple):
    """Its names in Pygments and in TextMate, and how a report shows it."""

    token: Any
    scope: str = ""
    style: str = ""


_PLAIN, _NAME = Colour(token.Whitespace), Colour(token.Name)
_KEYWORD = Colour(token.Keyword, "keyword.control", "color: #1a5f9a; font-weight: 600")
_FUNCTION = Colour(token.Name.Function, "entity.name.function", "color: #6f42a8")
_OPERATOR = Colour(token.Name.Builtin, "support.function", _FUNCTION.style)
_CONSTANT = Colour(token.Name.Constant, "constant.language", "color: #9a4a00")


def _any_of(words: Iterable[str]) -> str:
    return rf"\b({'|'.join(sorted(set(words)))})\b"


_GRAMMAR = re.sub("//.*", "", (grammar_folder() / "sr.lark").read_text(encoding="utf-8"))
_KEYWORDS = set(re.findall(r'"([a-z_]+)"', _GRAMMAR))
# A word after one of these is a name, though it be spelt like a keyword.
_DECLARING = _KEYWORDS & {"const", "feature", "param", "set", "basis", "target", "input", "state", "hidden"}
_WORD = r"[^\W\d][\w\u0300-\u036f]*"

# Each has a colour for each group, and reads alike in Python and in Oniguruma. The first that fits wins.
PATTERNS: list[tuple[str, *tuple[Colour, ...]]] = [
    (
        r"(#.*)",
        Colour(token.Comment.Single, "comment.line.number-sign", "color: #5a6570; font-style: italic"),
    ),
    (r'("[^"\n]*"?)', Colour(token.String.Double, "string.quoted.double", "color: #1c6b3a")),
    (
        rf"(\?{_WORD})",
        Colour(token.Name.Label, "variable.parameter.hole", "color: #b0245c; font-weight: 600"),
    ),
    (rf"{_any_of(_DECLARING)}([ \t]+)({_WORD})(?= *(?:[=,:;}}#]|$))", _KEYWORD, _PLAIN, _NAME),
    (_any_of(_KEYWORDS - set(OPERATORS)), _KEYWORD),
    (_any_of(filter(str.isidentifier, OPERATORS)), _OPERATOR),
    (_any_of(["CONST", "LINEAR", "pi"]), _CONSTANT),
    (rf"({_WORD})(?=\()", _FUNCTION),
    (rf"({_WORD})", _NAME),
    (r"(\.\.|[-+*/^=<>≤≥±|'∘%]+)", Colour(token.Operator, "keyword.operator")),
    (
        r"((?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)",
        Colour(token.Number, "constant.numeric", _CONSTANT.style),
    ),
    (r"([(){}\[\],;:])", Colour(token.Punctuation, "punctuation")),
]
_STYLES = {colour.token: colour.style for _, *colours in PATTERNS for colour in colours}


class SpecLexer(RegexLexer):
    """The `.sr` language of udsr."""

    name = "udsr spec"
    aliases = ("sr", "udsr")
    filenames = ("*.sr",)
    mimetypes = ("text/x-udsr",)
    tokens = {  # noqa: RUF012 (Pygments compiles it once)
        "root": [
            *((pattern, bygroups(*(x.token for x in colours))) for pattern, *colours in PATTERNS),
            (r"\s+", token.Whitespace),
            (r".", token.Text),
        ]
    }


def coloured(line: str) -> str:
    """One line of a spec as HTML, with all its text escaped."""
    pieces = ((_STYLES.get(kind), escape(text)) for _, kind, text in SpecLexer().get_tokens_unprocessed(line))
    return "".join(f'<span style="{style}">{text}</span>' if style else text for style, text in pieces)
