"""Dimensional analysis of a fitted formula that the masks have not seen."""

from __future__ import annotations

from udsr_dsl.expression.analysis import dimension_of
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.space.signatures import carries_units, named_dimensions
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, unknown


def unit_equations(formula: Formula, spec: BoundSpec) -> list[Dimension]:
    """The dimensions that must vanish. They hold unknowns for `?` params and numbers that carry units."""
    if spec.units is None or spec.equation.target is None:
        return []
    carried = any(map(carries_units, spec.holes)) or spec.model_carries_units
    known, zeros = named_dimensions(spec), list[Dimension]()
    known |= {n: unknown(n) if carried else DIMENSIONLESS for n in formula.values if is_nameless(n)}
    whole = dimension_of(formula.expr, lambda node: known[node.name], lambda _, a, b: zeros.append(a - b))
    return list(filter(None, [*zeros, whole - spec.equation.target.unit.dimension]))
