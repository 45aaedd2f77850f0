"""Dimensional analysis of a written-out formula."""

from __future__ import annotations

from collections.abc import Callable

from udsr_dsl.expression.operators import CHOICES, OPERATORS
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
    if expr.name in CHOICES and (zeros := [i for i, arg in enumerate(expr.args) if _is_plain_zero(arg)]):
        return args[1 - zeros[0]]
    if OPERATORS[expr.name].alike:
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


def _is_plain_zero(expr: Expr) -> bool:
    """It is 0 in every unit, as in `max(x - x0, 0)`."""
    return isinstance(expr, Number) and expr.value == 0 and not expr.dimension
