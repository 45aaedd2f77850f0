"""Where a spec uses each name, which tells what one that it does not declare could be."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Expr, Symbol, walk
from udsr_dsl.language.graphs import reachable
from udsr_dsl.language.syntax.nodes import (
    Alternative,
    BasisLine,
    Block,
    ColumnLine,
    EquationLine,
    FormulaLine,
    Fourier,
    HoldoutLine,
    HoleBlock,
    Linear,
    Monomials,
    Program,
    PropertyLine,
    RuleLine,
    SetLine,
    Terms,
    Word,
    items_of,
    parts,
)


def mentions(program: Program) -> Iterator[tuple[Word, bool]]:
    """Each name in a place that an input could take, and whether it stands there as a value."""
    lefts = _nonterminals(program)

    def within(node: object, local: Collection[str]) -> Iterator[tuple[Word, bool]]:
        if isinstance(node, Word):
            yield node, False
        elif isinstance(node, Symbol) and node.span and node.name not in local:
            yield Word(node.name, node.span), True
        elif isinstance(node, FormulaLine):
            local = [parameter.text for parameter in node.parameters]
        elif isinstance(node, Alternative):
            local = lefts
        for part in _places(node):
            yield from within(part, local)

    return (found for line in program.statements for found in within(line, ()))


def _places(node: object) -> Iterable[object]:
    """The parts of a node that may name an input."""
    match node:
        case Apply(_, inner) | Terms(inner) | Monomials(inner) | SetLine(_, inner) | HoleBlock(_, inner):
            return inner
        case FormulaLine("def" | "feature", body=formula) | Fourier(formula):
            return [formula]
        case BasisLine(basis=basis) | Linear(basis):
            return (part for part in parts(basis) if not isinstance(part, Word))
        case EquationLine(_, left, right, linears):
            return [left, right, *linears.values()]
        case HoldoutLine(column=Word() as column) | ColumnLine(of=Word() as column):
            return [Symbol(*column)]
        case Block(_, change, items):
            return (item for item in items if change != "-=" or not isinstance(item, Word))
        case RuleLine(sides=sides):
            return (word for side in sides for word in side)
        case Alternative(_, right, entries):
            return [right, *(entry for entry in entries.values() if isinstance(entry, Linear))]
        case PropertyLine(_, subject, values, names):
            formulas = [value.expr for value in (subject, *values) if value.expr != Symbol("finite")]
            return [*formulas, *(Symbol(*name) for name in names)]
    return ()


def operators_named(program: Program, for_certain: bool = False) -> set[str]:
    """The built-in operators that the spec calls or takes as tokens, provided that no column has the name.

    A rule, a set or a `-=` may as well be about a column, so `for_certain` does not count them.
    """
    nodes = list(_descendants(program.statements))
    called = {node.name for node in nodes if isinstance(node, Apply)}
    blocks = (node for node in nodes if isinstance(node, Block) and not (for_certain and node.change == "-="))
    tokens = {item.text for _, item in items_of(blocks) if isinstance(item, Word)}
    mentioned = list(mentions(program))
    values = _with_members({word.text for word, is_value in mentioned if is_value}, program)
    if for_certain:
        names = _with_members(called | tokens, program) - values
    else:
        names = called | (tokens | {word.text for word, _ in mentioned}) - values
    return names.intersection(OPERATORS) - _nonterminals(program)


def names_within(node: object) -> set[str]:
    """Every name in a statement or a part of one, or in a tuple of them."""
    named = (one for one in _descendants(node) if isinstance(one, Word | Symbol | Apply))
    return {one.text if isinstance(one, Word) else one.name for one in named}


def _with_members(names: set[str], program: Program) -> set[str]:
    sets = {line.name.text: line.members for line in program.each(SetLine)}
    return set(reachable(names, lambda name: (member.text for member in sets.get(name, ()))))


def _nonterminals(program: Program) -> set[str]:
    return {node.left.text for node in _descendants(program.statements) if isinstance(node, Alternative)}


def _descendants(node: object) -> Iterator[object]:
    """In no order."""
    pending = [node]
    for one in pending:
        if isinstance(one, Word):
            yield one
        elif isinstance(one, tuple):
            yield one
            pending += one
        elif isinstance(one, Expr):
            yield from walk(one)
        elif isinstance(one, Mapping):
            pending += one.values()
