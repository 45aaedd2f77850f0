"""Resolving declarations that may stand in any order, each after the ones it uses."""

from __future__ import annotations

from collections.abc import Sequence

from udsr_dsl.language.checking.basis import Bases
from udsr_dsl.language.checking.consistency import Analysis
from udsr_dsl.language.checking.definitions import Definitions
from udsr_dsl.language.checking.measures import resolve_measures
from udsr_dsl.language.checking.scope import declare, in_order_of_use
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.syntax.nodes import (
    BasisLine,
    Declaration,
    FormulaLine,
    Program,
    SetLine,
    Word,
    named_nodes,
    parts,
)


class Declared:
    """Everything that the blocks of a spec can refer to, and where their faults are gathered."""

    def __init__(self, program: Program, inputs: Sequence[str], faults: Faults) -> None:
        self.program, self.faults = program, faults
        self.scope, self.lines = declare(program, inputs, faults)
        self.measures = resolve_measures(program, faults)
        self.definitions = Definitions(self.scope, {}, self.measures)
        self.bases = Bases(self.scope, self.definitions)
        # Each kind needs only its own and the kinds before it.
        for kind in (FormulaLine, SetLine, BasisLine):
            lines = {name: line for name, line in self.lines.items() if isinstance(line, kind)}
            faults.each(self._add, in_order_of_use(lines, _used, faults))

    def _add(self, line: Declaration) -> None:
        name, span = line.name
        if isinstance(line, FormulaLine):
            self.definitions.add(line)
            Analysis(self.measures, self.scope).definition(self.definitions.written[name], span)
        elif isinstance(line, SetLine):
            self.scope.sets[name] = self.scope.tokens(line.members)
        elif isinstance(line, BasisLine):
            self.bases.add(line)


def _used(line: Declaration) -> list[str]:
    if isinstance(line, SetLine):
        return [member.text for member in line.members]
    if isinstance(line, BasisLine):
        return [part.text for part in parts(line.basis) if isinstance(part, Word)]
    assert isinstance(line, FormulaLine)
    local = {parameter.text for parameter in line.parameters}
    return [node.name for node in named_nodes(line.body) if node.name not in local]
