"""The Pygments lexer and the TextMate grammar keep up with the language."""

import json
import re
import tomllib
from html import unescape
from pathlib import Path
from pkgutil import resolve_name

from lark import Lark
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from udsr_dsl.editor import textmate
from udsr_dsl.editor.meanings import CLAIMS, STATEMENTS
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.language.syntax.colours import coloured

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LEXER = resolve_name(PROJECT["entry-points"]["pygments.lexers"]["sr"])()
GRAMMAR = (ROOT / "grammars" / "sr.lark").read_text("utf-8")
STARTS = re.findall(r"^([a-z]\w*):", GRAMMAR, re.M)
LARK = Lark(GRAMMAR, start=STARTS, parser=None, lexer="basic")
KEYWORDS = {one.pattern.value for one in LARK.terminals if one.pattern.value.isidentifier()} - set(OPERATORS)
FUNCTIONS = set(filter(str.isidentifier, OPERATORS))


def test_both_know_every_keyword_and_operator():
    written = textmate.PATH.read_text("utf-8")
    assert written == textmate.textmate(), "run `python -m udsr_dsl.editor.textmate`"
    assert {"model", "per", "symmetric"} < KEYWORDS
    patterns = json.loads(written)["patterns"]
    for words, kind, scope in (KEYWORDS, Keyword, "keyword."), (FUNCTIONS, Name.Builtin, "support.function"):
        for word in words:
            assert next(LEXER.get_tokens(word)) == (kind, word)
            first = next(pattern for pattern in patterns if re.fullmatch(pattern["match"], word))
            assert first["captures"]["1"]["name"].startswith(scope)


def test_every_statement_rule_and_property_has_a_meaning():
    def rules(*names):
        return [rule for rule in LARK.rules if rule.origin.name in names]

    assert {rule.expansion[0].name.lower() for rule in rules("statement", "columns")} <= set(STATEMENTS)
    assert {rule.alias for rule in rules("rule", "property")} <= set(CLAIMS)


def test_a_line_is_cut_as_the_language_cuts_it():
    tokens = [
        pair
        for pair in LEXER.get_tokens('param length = ?stop(𝜔2) in 1..2e3 "a#b" # no')
        if pair[1].strip("() \n")
    ]
    assert tokens == [
        (Keyword, "param"),
        (Name, "length"),
        (Operator, "="),
        (Name.Label, "?stop"),
        (Name, "𝜔2"),
        (Keyword, "in"),
        (Number, "1"),
        (Operator, ".."),
        (Number, "2e3"),
        (String.Double, '"a#b"'),
        (Comment.Single, "# no"),
    ]


def test_in_a_page_the_text_stays_text():
    line = 'input x = "<b>&amp;" <i> # </span><script>'
    page = coloured(line)
    assert re.match("<span [^>]*>input</span>", page)
    assert set(re.findall(r"</?(\w+)", page)) == {"span"}
    assert unescape(re.sub("<[^>]*>", "", page)) == line
