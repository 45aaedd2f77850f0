"""What to say of the word under the pointer: what it is, and the unit of its formula."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from udsr_dsl.editor.document import Document
from udsr_dsl.editor.meanings import NAMES, meaning_of
from udsr_dsl.editor.source import UNIT, VALUE, Word
from udsr_dsl.errors import SpecError
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import PI, Apply, Expr, Symbol, substitute, walk
from udsr_dsl.language.checking.consistency import Analysis
from udsr_dsl.language.checking.declarations import Declared
from udsr_dsl.language.checking.dynamics import Lowering
from udsr_dsl.language.checking.scope import FUNCTIONS, Role
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.rules.kinds import ConstantsCarryUnits
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import Program, is_hole, items_of, named_nodes
from udsr_dsl.language.syntax.parser import Node
from udsr_dsl.language.syntax.scanner import NUMBER
from udsr_dsl.units.names import named_unit
from udsr_dsl.units.system import System, in_words

_VALUES = set(Role) - {*FUNCTIONS, Role.FITTED, Role.SET, Role.BASIS, Role.IGNORED, Role.INFINITY}
_SIDES = ("the left side", "the right side")


def hover_text(document: Document, word: Word) -> str:
    """Markdown, in which the user's own text stands only as code."""
    return "\n\n".join(_description(document, word)) or meaning_of(word) or ""


def _description(document: Document, word: Word) -> Iterator[str]:
    symbol = word.symbol
    if symbol and (declared := document.declarations.get(symbol)):
        # A line of a spec cannot close the fence, since it cannot start with a backtick and declare a name.
        yield f"```sr\n{declared[0].span.line_text.strip()}\n```"
        if symbol.space == VALUE and (meaning := meaning_of(declared[0])):
            yield meaning
    elif symbol and symbol.space == UNIT:
        with suppress(SpecError):
            unit = named_unit(word.text, None)
            yield f"`{word.text}` is " + _code(
                f"{System().conversion(unit).in_si} ({in_words(unit.dimension)})"
            )
    elif symbol and word.text in NAMES:
        yield NAMES[word.text]
    elif symbol and word.text in OPERATORS:
        yield f"`{word.text}` is {Role.OPERATOR.value}."
    if document.program and (node := _formula_at(word)):
        with suppress(SpecError):
            yield from _unit_of(notation.formula(node), document.program)


def _formula_at(word: Word) -> Node | None:
    """For an operator or the name in a call, all that it applies to."""
    if not word.path or word.within("unit", "unit_definition", "production", "component", "limit"):
        return None
    leaf, parent = word.path[-1], word.path[-2]
    applies = word.leads if parent.kind in ("call", "unary") else parent.kind == "binary" and not word.symbol
    node = parent if applies and leaf.kind != NUMBER else leaf if word.symbol else None
    parts = (other for other in word.phrase.words if any(above is node for above in other.path))
    # The parameter of a def has the unit of whatever it is given.
    return None if any(part.symbol and not isinstance(part.symbol.space, str) for part in parts) else node


def _unit_of(expr: Expr, program: Program) -> Iterator[str]:
    if program.family == "dynamics":  # its states and rates get their units as inputs and targets
        program = Lowering(program, [], Faults()).program()
    declared = Declared(program, [line.name.text for line in program.column_lines("input")], Faults())
    measures, shown = declared.measures, notation.text_of(expr)
    if isinstance(expr, Symbol) and (unit := measures.units.get(expr.name)):
        yield f"Unit of `{shown}`: " + _code(f"{unit.text} ({in_words(unit.dimension)})")
        return
    written = _written_out(expr, declared)
    # Where units are not checked, a name without one is not known to be a pure number.
    leaves = [n for n in named_nodes(written) if n != PI and n.name not in OPERATORS]
    has_units = declared.definitions.has_units(expr) or leaves
    if not (measures.span or (has_units and all(leaf.name in measures.units for leaf in leaves))):
        return
    span = program.start
    analysis = Analysis(replace(measures, span=span), declared.scope, constants_carry_units=_carries(program))
    for line in program.equation_lines("model"):  # which settle the units of holes and `?` params
        with suppress(SpecError):
            analysis.equal(
                _written_out(line.left, declared), _written_out(line.right, declared), span, _SIDES
            )
    analysis = analysis.fork()
    written, _ = analysis.equal(written, written, span, _SIDES)
    dimension = analysis.dimension(written, span)
    if dimension.unknowns:
        yield f"Unit of `{shown}`: not settled until the search has filled the model in"
    else:
        yield f"Unit of `{shown}`: " + _code(measures.spoken(dimension))


def _code(unit: str) -> str:
    """Markdown would take its stars for emphasis."""
    return f"`{unit}`" if "*" in unit else unit


def _carries(program: Program) -> bool:
    blocks = program.blocks("constraints")
    changes = [block.change for block, rule in items_of(blocks) if rule.kind is ConstantsCarryUnits]
    return bool(changes) and changes[-1] != "-="


def _written_out(expr: Expr, declared: Declared) -> Expr:
    bare = {node.name: Apply(node.name, ()) for node in walk(expr) if isinstance(node, Symbol)}
    expr = substitute(expr, {name: call for name, call in bare.items() if is_hole(name)})
    holes = {node.name: len(node.args) for node in walk(expr) if isinstance(node, Apply)}
    declared.scope.check(expr, local=["CONST"], leaves=_VALUES, holes=holes)
    return declared.definitions.write_out(expr, None)
