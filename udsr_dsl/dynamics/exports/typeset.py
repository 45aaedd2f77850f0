"""A system laid out as a paper would have it, for LaTeX and for the report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from udsr_dsl.dynamics.exports.sheet import Sheet
from udsr_dsl.expression.tree import Expr, Number, inputs_of
from udsr_dsl.family import boxes as b
from udsr_dsl.family.symbols import Name, typeset_names
from udsr_dsl.formulas.results.exports.latex import latex, stacked, tables
from udsr_dsl.formulas.results.exports.signature import Entry, Quantity, Signature
from udsr_dsl.formulas.results.exports.typesetting import Typesetter

_DIGITS = 5
_PRIME, _AT_START = "′", "(0)"


def _setter(sheet: Sheet, left: str, right: Expr, digits: int | None) -> tuple[Signature, Typesetter]:
    """Its table has the params and the starts."""
    setting, symbols = sheet.setting, sheet.setting.symbols
    symbol_of = {column.name: column.symbol + _AT_START for column in setting.states}
    listed = [(symbols[one.name], one) for one in sheet.constants if one.name in symbols]
    listed += [(symbol_of[one.name], one) for one in sheet.initial]
    entries = tuple(
        Entry(symbol, one.value, one.error, one.unit, one.flag, one.group) for symbol, one in listed
    )
    header = setting.reading.group.header if setting.reading.group else None
    signature = Signature(right, _DIGITS, Quantity(left, None, None), (), (), header, {}, entries)
    setter = Typesetter(signature, digits)
    every = {left, *inputs_of(right), *sheet.used, *(entry.symbol for entry in entries)}
    stems = {symbol: symbol.removesuffix(_AT_START).rstrip("'") for symbol in every}
    names = typeset_names(stems.values())
    for symbol, stem in stems.items():
        marks = [b.Sign(_PRIME)] * symbol.count("'") + [b.Fence(b.Digits("0"))] * symbol.endswith(_AT_START)
        setter.names[symbol] = cast(Name, b.row(names[stem], *marks)) if marks else names[stem]
    return signature, setter


def typeset(sheet: Sheet, digits: int | None = None, in_symbols: bool = False) -> Iterator[list[b.Box]]:
    """For each equation, its left side with the `=`, and then its terms."""
    for left, right in (sheet.law.named if in_symbols else sheet.law.printed).items():
        yield _setter(sheet, left, right, digits)[1].equation()


def to_latex(sheet: Sheet, digits: int | None) -> str:
    """In symbols, with a table of the params and the starts, or with `digits` in numbers."""
    lines = [
        f"{latex(left)}{{}} & {latex(b.row(*terms))}" for left, *terms in typeset(sheet, digits, not digits)
    ]
    parts = ["\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"]
    own = (
        replace(sheet, constants=[one for one in sheet.constants if one.group], initial=())
        if digits
        else sheet
    )
    parts += tables(*_setter(own, "x", Number(0), digits))
    body = stacked(parts).replace(_PRIME, "'")
    remark = (
        "% A prime is the derivative by the time, x(0) is the start of x, and an error is one standard error."
    )
    return f"{remark}\n{body}\n"
