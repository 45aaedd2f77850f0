"""Resolving declarations that may stand in any order, each after the ones it uses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from udsr_dsl.expression.tree import Apply, Expr, Symbol, walk
from udsr_dsl.language.checking.basis import Bases, parts
from udsr_dsl.language.checking.consistency import Analysis
from udsr_dsl.language.checking.definitions import Definitions
from udsr_dsl.language.checking.measures import resolve_measures
from udsr_dsl.language.checking.scope import Scope, declare
from udsr_dsl.language.faults import Faults, without_cycles
from udsr_dsl.language.syntax.nodes import (
    Basis,
    BasisLine,
    Declaration,
    FormulaLine,
    Fourier,
    Monomials,
    Program,
    SetLine,
    Terms,
    Word,
)


@dataclass(frozen=True)
class Declared:
    """Everything that the blocks of a spec can refer to."""

    scope: Scope
    lines: Mapping[str, Declaration]
    definitions: Definitions
    bases: Bases


def resolve_declarations(program: Program, inputs: Sequence[str], faults: Faults) -> Declared:
    scope, lines = declare(program, inputs, faults)
    definitions = Definitions(scope, {}, resolve_measures(program, faults))
    bases = Bases(scope, definitions)
    for line in _in_order_of_use(lines, faults):
        with faults.gathering():
            if isinstance(line, FormulaLine):
                definitions.add(line)
                Analysis(definitions.measures, scope).definition(
                    definitions.written[line.name.text], line.name.span
                )
            elif isinstance(line, SetLine):
                scope.sets[line.name.text] = scope.tokens(line.members)
            elif isinstance(line, BasisLine):
                bases.add(line)
    return Declared(scope, lines, definitions, bases)


def formulas_of(basis: Basis) -> Iterator[Expr]:
    """The formulas in a basis that may depend on the data."""
    for part in parts(basis):
        if isinstance(part, Terms):
            yield from part.terms
        elif isinstance(part, Monomials):
            yield from part.variables
        elif isinstance(part, Fourier):
            yield part.variable


def _used(line: Declaration) -> list[str]:
    if isinstance(line, SetLine):
        return [member.text for member in line.members]
    if isinstance(line, BasisLine):
        return [part.text for part in parts(line.basis) if isinstance(part, Word)]
    assert isinstance(line, FormulaLine)
    local = {parameter.text for parameter in line.parameters}
    return [n.name for n in walk(line.body) if isinstance(n, Symbol | Apply) and n.name not in local]


def _in_order_of_use(lines: Mapping[str, Declaration], faults: Faults) -> list[Declaration]:
    """Formulas, then sets, then bases: each kind needs only its own and the kinds before it."""
    order: list[Declaration] = []
    for kind in (FormulaLine, SetLine, BasisLine):
        names = [name for name, line in lines.items() if isinstance(line, kind)]
        graph = {name: [used for used in _used(lines[name]) if used in names] for name in names}
        order += [
            lines[name]
            for name in without_cycles(graph, {name: lines[name].name.span for name in names}, faults)
        ]
    return order
