"""Dimensional analysis of a fitted formula that the masks have not seen, and the units of its numbers."""

from __future__ import annotations

import math

from udsr_dsl.expression.analysis import dimension_of
from udsr_dsl.expression.tree import with_numbers
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.space.signatures import carries_units, named_dimensions
from udsr_dsl.language.bound import BoundSpec, Param
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, Equations, unknown
from udsr_dsl.units.system import describe


def unit_equations(formula: Formula, spec: BoundSpec) -> list[Dimension]:
    """The dimensions that must vanish. They hold unknowns for `?` params and numbers that carry units."""
    if spec.units is None or spec.equation.target is None:
        return []
    known, zeros = _dimensions(formula, spec), list[Dimension]()
    whole = dimension_of(formula.expr, lambda node: known[node.name], lambda _, a, b: zeros.append(a - b))
    return list(filter(None, [*zeros, whole - spec.target.unit.dimension]))


def units_of_numbers(formula: Formula, spec: BoundSpec) -> dict[str, str | None]:
    """Each number's unit, as declared or as this formula implies. Given a choice, later ones get none."""
    params: dict[str, Param] = {param.name: param for param in spec.params}
    names = [*formula.groups, *formula.values]
    if spec.units is None or spec.equation.target is None:
        return {name: params[name].unit.text or None if name in params else None for name in names}
    known = _dimensions(formula, spec)
    equations = Equations(rank=lambda name: -names.index(name) if name in names else -math.inf)
    pure = with_numbers(formula.expr, {name: x for name, x in formula.values.items() if not known[name]})
    whole = dimension_of(pure, lambda node: known[node.name], lambda _, a, b: equations.require(a - b))
    equations.require(whole - spec.target.unit.dimension)
    for name in (name for form in known.values() for name in form.unknowns):
        if name not in equations.solved:
            equations.require(unknown(name))
    inferred = {name: describe(equations.resolve(known[name]), spec.units) for name in names}
    return {name: (params[name].unit.text if name in params else "") or inferred[name] for name in names}


def _dimensions(formula: Formula, spec: BoundSpec) -> dict[str, Dimension]:
    carried = any(map(carries_units, spec.holes)) or spec.model_carries_units
    nameless = filter(is_nameless, formula.values)
    return named_dimensions(spec) | {name: unknown(name) if carried else DIMENSIONLESS for name in nameless}
