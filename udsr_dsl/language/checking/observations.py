"""The columns with their units and ranges, and the noise on the target."""

from __future__ import annotations

from udsr_dsl.errors import fault
from udsr_dsl.language.bound import Column
from udsr_dsl.language.checking.definitions import Definitions
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import ColumnLine, NoiseLine, Program
from udsr_dsl.language.syntax.parser import Node
from udsr_dsl.numerics.likelihoods import LIKELIHOODS, Gaussian
from udsr_dsl.units.system import Conversion, in_words


def read_columns(node: Node) -> list[ColumnLine]:
    """A name that stands alone shares the unit and range of the next one on the line."""
    role = node.kind.removesuffix("_column")
    lines: list[ColumnLine] = []
    for column in reversed(node.children):
        name, *rest = column.children
        given = {child.kind: child for child in rest}
        header = notation.unquoted(given["STRING"]) if "STRING" in given else name.text
        unit = notation.unit(given["unit"]) if "unit" in given else None
        interval = notation.interval(given["interval"]) if "interval" in given else None
        if (clause := unit or interval) and role in ("group", "ignore"):
            message = f"a column in `{role}` takes no unit or range"
            raise fault("syntax", message, clause.span, "leave it out")
        if unit and unit.expr is None:
            hint = "state the column's unit; `1` is a pure number"
            raise fault("bad-unit", "only a param can have the unit `?`", unit.span, hint)
        if lines and not clause:
            unit, interval = lines[-1].unit, lines[-1].range
        span = notation.through(name, given.get("STRING", name))
        lines.append(ColumnLine(role, notation.word(name), header, span, unit, interval))
    return lines[::-1]


def read_noise(node: Node) -> NoiseLine:
    name = notation.word(node.children[0])
    if name.text not in LIKELIHOODS:
        hint = suggest(name.text, LIKELIHOODS, f"the choices are: {listing(LIKELIHOODS)}")
        raise fault("unknown-name", f"unknown noise `{name.text}`", name.span, hint)
    return NoiseLine(name)


def measured_columns(program: Program, definitions: Definitions, faults: Faults) -> dict[str, Column]:
    """Each declared column by its name, unless it is ignored or has a fault."""
    target = next((line.name.text for line in program.columns if line.role == "target"), "")
    columns = {}
    for line in (line for line in program.columns if line.role != "ignore"):
        name = line.name.text
        with faults.gathering():
            unit = definitions.measures.conversion(name)
            if line.role == "sigma":
                unit = _sigma_unit(line, unit, definitions.measures.conversion(target))
            unit = unit if line.role in ("target", "input") else unit.without_offset()
            bounds = definitions.interval(line.range, unit) if line.range else None
            columns[name] = Column(name, line.header, name, line.span, unit, bounds)
    return columns


def _sigma_unit(line: ColumnLine, own: Conversion, target: Conversion) -> Conversion:
    if line.unit is None:
        return target
    if own.dimension != target.dimension:
        message = f"sigma is {in_words(own.dimension)}, but the target is {in_words(target.dimension)}"
        hint = "leave the unit out, and sigma takes the target's"
        if not target.text:
            hint = "give the target its unit too, or leave this one out"
        raise fault("unit-clash", message, line.unit.span, hint)
    return own


def resolve_noise(program: Program, target: Column | None, faults: Faults) -> tuple[str, list[str]]:
    """The last `noise` line's choice, and what a result must say about it."""
    lines = program.each(NoiseLine)
    if not lines:
        return Gaussian.name, []
    (noise, span), unit = lines[-1].name, target.unit if target else Conversion()
    kind = LIKELIHOODS[noise]
    for sigma in (line for line in program.columns if line.role == "sigma" and not kind.takes_sigma):
        message = f"`noise {noise}` sets the error of each row, and so does `sigma`"
        hint = f"remove this line to use the column, or write `ignore {sigma.name.text}`"
        faults.add(fault("bad-noise", message, span, hint, ("the sigma column", sigma.span)))
    for message, hint in kind.unit_faults(unit):
        faults.add(fault("bad-noise", message, span, hint))
    return noise, kind.unit_notes(unit)
