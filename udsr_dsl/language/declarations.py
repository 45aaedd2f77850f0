"""Resolving declarations that may stand in any order, each after the ones it uses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from udsr_dsl.expression.tree import Apply, Expr, Symbol, walk
from udsr_dsl.language.basis import Bases, parts
from udsr_dsl.language.definitions import Definitions
from udsr_dsl.language.faults import Faults, fault
from udsr_dsl.language.scope import Scope, declare
from udsr_dsl.language.syntax import (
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
    definitions = Definitions(scope, {})
    bases = Bases(scope, definitions)
    for line in _in_order_of_use(lines, faults):
        with faults.gathering():
            if isinstance(line, FormulaLine):
                definitions.add(line)
            elif isinstance(line, SetLine):
                scope.sets[line.name.text] = scope.tokens(line.members)
            else:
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
    local = {parameter.text for parameter in line.parameters}
    return [n.name for n in walk(line.body) if isinstance(n, Symbol | Apply) and n.name not in local]


def _in_order_of_use(lines: Mapping[str, Declaration], faults: Faults) -> list[Declaration]:
    """Formulas, then sets, then bases: each kind needs only its own and the kinds before it."""
    order: list[Declaration] = []
    for kind in (FormulaLine, SetLine, BasisLine):
        names = [name for name, line in lines.items() if isinstance(line, kind)]
        graph = {name: [used for used in _used(lines[name]) if used in names] for name in names}
        order += [lines[name] for name in _without_cycles(graph, lines, faults)]
    return order


def _without_cycles(
    graph: dict[str, list[str]], lines: Mapping[str, Declaration], faults: Faults
) -> list[str]:
    while True:
        try:
            return [name for name in TopologicalSorter(graph).static_order() if name in graph]
        except CycleError as error:
            circle = error.args[1][::-1]
        message = f"`{circle[0]}` is defined in terms of itself: {' uses '.join(circle)}"
        faults.add(fault("cycle", message, lines[circle[0]].name.span, "a declaration cannot be recursive"))
        graph = {name: used for name, used in graph.items() if name not in circle}
