"""Dimensional analysis of a written-out formula."""

from __future__ import annotations

from collections.abc import Callable

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, evaluate, is_numeric
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, as_exponent

# Called with a node and two dimensions that it needs to be the same.
Equate = Callable[[Apply, Dimension, Dimension], object]


def dimension_of(expr: Expr, named: Callable[[Symbol | Apply], Dimension], equate: Equate) -> Dimension:
    """`named` gives the dimension of a symbol, or of a call of anything but a built-in operator."""
    if isinstance(expr, Number):
        return expr.dimension or DIMENSIONLESS
    if isinstance(expr, Symbol) or expr.name not in OPERATORS:
        return DIMENSIONLESS if expr == PI else named(expr)
    args = [dimension_of(arg, named, equate) for arg in expr.args]
    powers = OPERATORS[expr.name].unit_powers
    if expr.name in ("+", "-"):
        equate(expr, args[0], args[1])
    elif expr.name == "^" and is_numeric(expr.args[1]):
        exponent = as_exponent(float(evaluate(expr.args[1], {})))
        powers = None if exponent is None else (exponent, 0)
        equate(expr, args[1], DIMENSIONLESS)
    if powers is None:
        for arg in args:
            equate(expr, arg, DIMENSIONLESS)
        return DIMENSIONLESS
    return sum((arg * power for arg, power in zip(args, powers, strict=True)), DIMENSIONLESS)
