"""The names that a spec uses without declaring them, which only a column can explain."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from udsr_dsl.expression.tree import Expr, Symbol, walk
from udsr_dsl.language.bound import Column
from udsr_dsl.language.checking.columns import distinct_names, names_in
from udsr_dsl.language.checking.declarations import formulas_of
from udsr_dsl.language.checking.scope import RESERVED
from udsr_dsl.language.syntax.nodes import (
    Alternative,
    BasisLine,
    Block,
    EquationLine,
    FormulaLine,
    HoldoutLine,
    HoleBlock,
    Linear,
    Program,
    PropertyLine,
    RuleLine,
    SetLine,
    Word,
)


def assume_inputs(program: Program, fallback: Iterable[str]) -> list[Column]:
    """The names that only a column could explain, or else `fallback`."""
    known = names_in(program) | set(RESERVED) | program.unread
    mentioned: dict[str, Column] = {}
    for (name, span), _ in mentions(program):
        if name.isidentifier() and name not in known:
            mentioned.setdefault(name, Column(name, name, name, span))
    names = distinct_names(list(fallback), str, RESERVED, known)
    return list(mentioned.values()) or [Column(name, name, name) for name in names]


def mentions(program: Program) -> Iterator[tuple[Word, bool]]:
    """Each name in a place that an input could take, and whether it stands in a formula."""
    nonterminals = _nonterminals(program)
    for line in program.statements:
        if isinstance(line, FormulaLine) and line.keyword != "const":
            local = {parameter.text for parameter in line.parameters}
            yield from (leaf for leaf in _leaves([line.body]) if leaf[0].text not in local)
        elif isinstance(line, SetLine):
            yield from ((word, False) for word in line.members)
        elif isinstance(line, HoldoutLine) and line.column:
            yield line.column, True
        elif isinstance(line, BasisLine):
            yield from _leaves(formulas_of(line.basis))
        elif isinstance(line, EquationLine):
            yield from _leaves([line.left, line.right])
            for linear in line.linears.values():
                yield from _leaves(formulas_of(linear.basis))
        elif isinstance(line, Block | HoleBlock):
            for block in line.blocks if isinstance(line, HoleBlock) else (line,):
                yield from (
                    found
                    for found in _in_block(block)
                    if found[0].text not in nonterminals or block.keyword != "grammar"
                )


def _nonterminals(program: Program) -> set[str]:
    blocks = [
        *program.blocks("grammar"),
        *(block for line in program.each(HoleBlock) for block in line.blocks),
    ]
    return {item.left.text for block in blocks for item in block.items if isinstance(item, Alternative)}


def _in_block(block: Block) -> Iterator[tuple[Word, bool]]:
    for item in block.items:
        if isinstance(item, Linear):
            yield from _leaves(formulas_of(item.basis))
        elif isinstance(item, RuleLine):
            yield from ((word, False) for side in item.sides for word in side)
        elif isinstance(item, Word) and block.change != "-=":
            yield item, False
        elif isinstance(item, Alternative):
            yield from _leaves([item.right])
            for linear in (entry for entry in item.items.values() if isinstance(entry, Linear)):
                yield from _leaves(formulas_of(linear.basis))
        elif isinstance(item, PropertyLine):
            values = [value.expr for value in (item.subject, *item.values)]
            yield from _leaves(value for value in values if value != Symbol("finite"))
            yield from ((word, True) for word in item.names)


def _leaves(formulas: Iterable[Expr]) -> Iterator[tuple[Word, bool]]:
    for formula in formulas:
        for node in walk(formula):
            if isinstance(node, Symbol) and node.span:
                yield Word(node.name, node.span), True
