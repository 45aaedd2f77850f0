"""The columns with their units and ranges, and the noise on the target."""

from __future__ import annotations

from collections.abc import Mapping

from udsr_dsl.errors import fault
from udsr_dsl.language.bound import Column
from udsr_dsl.language.checking.columns import sigma_subject
from udsr_dsl.language.checking.definitions import Definitions
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.syntax.nodes import ColumnLine, NoiseLine, Program
from udsr_dsl.numerics.likelihoods import AUTO, LIKELIHOODS, Gaussian
from udsr_dsl.units.system import Conversion, in_words


def measured_columns(program: Program, definitions: Definitions, faults: Faults) -> dict[str, Column]:
    """Each declared column by its name, unless it is ignored or has a fault."""
    columns = {}
    for line in (line for line in program.columns if line.role != "ignore"):
        name = line.name.text
        with faults.gathering():
            unit = definitions.measures.conversion(name)
            if line.role == "sigma":
                unit = _sigma_unit(line, unit, definitions.measures.conversion(sigma_subject(line, program)))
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
    if not lines or lines[-1].name.text == AUTO:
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


def noise_extras(program: Program) -> set[str]:
    return {extra.text for line in program.each(NoiseLine)[-1:] for extra in line.extras}


def sigma_columns(program: Program, measured: Mapping[str, Column]) -> dict[str, Column]:
    """By the name of the target or input whose errors they hold."""
    lines = (line for line in program.column_lines("sigma") if line.name.text in measured)
    return {sigma_subject(line, program): measured[line.name.text] for line in lines}


def leaves_noise_open(program: Program) -> bool:
    """With `noise auto`, or under `standard` with no `noise` line. Stated errors or weights settle it."""
    lines = program.each(NoiseLine)
    is_auto = lines[-1].name.text == AUTO if lines else "<standard>" in program.texts
    return is_auto and not any(line.role in ("sigma", "weight") for line in program.columns)
