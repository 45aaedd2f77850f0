"""The columns with their units and ranges, and the noise on the target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from udsr_dsl.errors import fault
from udsr_dsl.language.bound import Column
from udsr_dsl.language.checking.columns import sigma_subject
from udsr_dsl.language.checking.definitions import Definitions
from udsr_dsl.language.faults import Faults, listing, suggest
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


def _sigma_unit(line: ColumnLine, own: Conversion, subject: Conversion) -> Conversion:
    if line.unit is None:
        return subject
    if own.dimension != subject.dimension:
        whose = f"`{line.of.text}`" if line.of else "the target"
        message = f"sigma is {in_words(own.dimension)}, but {whose} is {in_words(subject.dimension)}"
        hint = "leave the unit out, and sigma takes " + (f"that of {whose}" if line.of else "the target's")
        if not subject.text:
            hint = f"give {whose} its unit too, or leave this one out"
        raise fault("unit-clash", message, line.unit.span, hint)
    return own


def resolve_noise(program: Program, target: Column | None, faults: Faults) -> tuple[str, list[str]]:
    """The last `noise` line's choice, and what a result must say about it."""
    lines = program.each(NoiseLine)
    if not lines or lines[-1].name.text == AUTO:
        return Gaussian.name, []
    (noise, span), unit = lines[-1].name, target.unit if target else Conversion()
    kind, targets = LIKELIHOODS[noise], ["", *(line.name.text for line in program.column_lines("target"))]
    for sigma in program.column_lines("sigma"):
        if kind.absolute or (not kind.takes_sigma and sigma_subject(sigma, program) in targets):
            message = f"`noise {noise}` sets the error of each row, and so does `sigma`"
            hint = f"remove this line to use the column, or write `ignore {sigma.name.text}`"
            faults.add(fault("bad-noise", message, span, hint, ("the sigma column", sigma.span)))
    for extra in (extra for extra in lines[-1].extras if extra.text == "scatter" and kind.absolute):
        message = f"`noise {noise}` leaves no room for scatter"
        hint = "give the counts' roots as a `sigma` column, and write `noise gaussian with scatter`"
        faults.add(fault("bad-noise", message, extra.span, hint))
    for message, hint in kind.unit_faults(unit):
        faults.add(fault("bad-noise", message, span, hint))
    return noise, kind.unit_notes(unit)


def noise_extras(program: Program) -> set[str]:
    return {extra.text for line in program.each(NoiseLine)[-1:] for extra in line.extras}


def check_subjects(program: Program, inputs: Sequence[Column], faults: Faults) -> None:
    """A `sigma` is that of a target or of an input."""
    known = [line.name.text for line in program.column_lines("target")] + [column.name for column in inputs]
    for of in (line.of for line in program.column_lines("sigma") if line.of and line.of.text not in known):
        hint = suggest(of.text, known, f"the target and the inputs are: {listing(known)}")
        faults.add(fault("bad-noise", f"`{of.text}` is neither a target nor an input", of.span, hint))


def sigma_columns(program: Program, measured: Mapping[str, Column]) -> dict[str, Column]:
    """By the name of the target or input whose errors they hold."""
    lines = (line for line in program.column_lines("sigma") if line.name.text in measured)
    return {sigma_subject(line, program): measured[line.name.text] for line in lines}


def leaves_noise_open(program: Program, searches: bool) -> bool:
    """With `noise auto`, or for a search under `standard` that says nothing of its noise."""
    if lines := program.each(NoiseLine):
        return lines[-1].name.text == AUTO
    is_stated = any(line.role in ("sigma", "weight") for line in program.columns)
    return searches and "<standard>" in program.texts and not is_stated
