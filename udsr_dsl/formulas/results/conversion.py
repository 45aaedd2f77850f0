"""From working units back to those that the user declared, with each product's factors gathered into one."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from fractions import Fraction

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.plain_form import plainly
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import (
    PI,
    Apply,
    Expr,
    Number,
    Symbol,
    call,
    evaluate,
    inputs_of,
    is_numeric,
    size,
    substitute,
)
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.language.bound import BoundSpec, Column, Param
from udsr_dsl.units.system import describe

Quantity = Column | Param

_READABLE = 12  # characters, of a unit or a factor
_HIGHEST_POWER = 4  # through which a factor is taken outside; a higher one would make it huge


def as_declared(expr: Expr, spec: BoundSpec) -> Expr:
    """The target in its declared unit, from raw columns and per-group params under their printed symbols."""
    unit = spec.target.unit
    quantities: list[Quantity] = [*spec.inputs, *spec.params]
    factor, rest = _factored(expr, {quantity.name: quantity for quantity in quantities})
    return _shifted(_scaled(factor / unit.scale, rest), -unit.offset / unit.scale)


def printed(formula: Formula, spec: BoundSpec) -> Expr:
    """With its numbers. Params have their declared values where that is shorter, since conversions cancel."""
    texts = [as_declared(formula.filled(), spec)]
    if converted := [
        param for param in spec.params if param.name in formula.values and param.unit.scale != 1
    ]:
        numbers: dict[str, Expr] = {name: Number(value) for name, value in formula.values.items()}
        in_symbols = substitute(formula.expr, numbers | {p.name: Symbol(p.name) for p in converted})
        values = {p.symbol: Number(p.unit.declared(formula.values[p.name])) for p in converted}
        texts.append(substitute(as_declared(in_symbols, spec), values))
    return min(map(plainly, texts), key=size)


def conversion_notes(expr: Expr, spec: BoundSpec) -> Iterator[str]:
    """A sentence for each quantity that a formula, in working units, has to convert."""
    used = {*inputs_of(expr), spec.target.name}
    quantities: list[Quantity] = [*spec.inputs, *(p for p in spec.params if p.per_group), spec.target]
    for quantity in quantities:
        unit, symbol = quantity.unit, quantity.symbol
        if quantity.name in used and (unit.scale != 1 or unit.offset):
            working = describe(unit.dimension, spec.units)
            value = to_text(_shifted(_scaled(unit.scale, Symbol(symbol)), unit.offset), _READABLE)
            where = "a plain number" if working == "1" else f"in {working}"
            # With more parts than dimensions, as in s*km/m, it is a unit that nobody uses.
            parts = len(re.findall(r"[^\W\d]+", working))
            is_usual = len(working) <= _READABLE and parts <= len(unit.dimension.items)
            where = where if is_usual else "in step with the other units"
            yield f"{symbol} is in {unit.text}, and the formula includes its conversion: {value} is {where}."


def _factored(expr: Expr, quantities: Mapping[str, Quantity]) -> tuple[float, Expr]:
    if isinstance(expr, Symbol) and expr.name in quantities:
        quantity = quantities[expr.name]
        return quantity.unit.scale, _shifted(
            Symbol(quantity.symbol), quantity.unit.offset / quantity.unit.scale
        )
    if not isinstance(expr, Apply):
        return 1.0, expr
    factors, args = zip(*(_factored(arg, quantities) for arg in expr.args), strict=True)
    powers = OPERATORS[expr.name].unit_powers
    if (
        expr.name == "/"
        and isinstance(args[1], Number)
        and args[1].dimension
        and _close(args[1].value, factors[0])
    ):
        return 1.0, args[0]  # a quantity over its own unit
    if (
        expr.name == "^"
        and is_numeric(expr.args[1])
        and abs(exponent := float(evaluate(expr.args[1], {}))) <= _HIGHEST_POWER
    ):
        powers = Fraction(exponent), 0
    if powers is not None and (not OPERATORS[expr.name].alike or _close(*factors)):
        whole = math.prod(factor ** float(power) for factor, power in zip(factors, powers, strict=True))
        # A power of an awkward factor, such as pi/180, would hide where it comes from.
        if (
            expr.name in ("+", "-", "*", "/")
            or min(len(repr(_short(x))) for x in (whole, 1 / whole)) <= _READABLE
        ):
            return whole, call(expr.name, *args)
    return 1.0, call(expr.name, *map(_scaled, factors, args))


def _close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-14)


def _short(value: float) -> float:
    """Without the rounding error of a few products."""
    return short if _close(short := float(f"{value:.12g}"), value) else value


def _scaled(factor: float, expr: Expr) -> Expr:
    if _close(factor, 1):
        return expr
    times, over, pi_over, over_pi = map(_short, (factor, 1 / factor, math.pi / factor, math.pi * factor))
    ways = [  # by their lengths, of which pi takes 2 characters
        (len(repr(times)), call("*", Number(times), expr)),
        (len(repr(over)), call("/", expr, Number(over))),
        (len(repr(pi_over)) + 2, call("/", call("*", PI, expr), Number(pi_over))),
        (len(repr(over_pi)) + 2, call("/", call("*", Number(over_pi), expr), PI)),
    ]
    return min(ways, key=lambda way: way[0])[1]


def _shifted(expr: Expr, offset: float) -> Expr:
    return call("+" if offset > 0 else "-", expr, Number(_short(abs(offset)))) if offset else expr
