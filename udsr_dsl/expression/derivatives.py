"""Symbolic derivatives. Nothing is cancelled, so a formula is smooth wherever it and its derivative exist."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, fold, parsed, parts_of

ZERO, ONE = Number(0), Number(1)


def derivative(expr: Expr, name: str) -> Expr:
    return fold(expr, lambda leaf: ONE if leaf == Symbol(name) else ZERO, chain_rule)


def partial(name: str, side: int) -> Expr:
    """An operator's derivative by one of its operands, in the letters of its record."""
    return _one_sided(OPERATORS[name].slope, side)


@cache
def _one_sided(slope: str, side: int) -> Expr:
    return _filled(slope, {"du": Number(1 - side), "dv": Number(side)})


def minus(a: Expr, b: Expr) -> Expr:
    return _tidy("-", a, b)


def signed(expr: Expr, sign: int) -> Expr:
    return expr if sign > 0 else minus(ZERO, expr)


def chain_rule(node: Apply, slopes: list[Expr]) -> Expr:
    """The derivative of a node, from those of its operands."""
    if all(slope == ZERO for slope in slopes):
        return ZERO
    parts = parts_of(node) | dict(zip(("du", "dv"), slopes, strict=False))
    if node.name != "^":
        return _filled(OPERATORS[node.name].slope, parts)
    if slopes[1] != ZERO:  # with the power taken out, intervals can tell the sign
        return _filled("y * (dv * log(u) + v * du / u)", parts)
    u, v = node.args
    # Subtracting 1 from such a number is exact; from any other it is left to the arithmetic in use.
    lower = Number(v.value - 1) if type(v) is Number and 0.5 <= v.value < 1e15 else call("-", v, ONE)
    power = ONE if lower == ZERO else u if lower == ONE else call("^", u, lower)
    return _tidy("*", _tidy("*", v, power), slopes[0])


def _filled(formula: str, parts: Mapping[str, Expr]) -> Expr:
    return fold(
        parsed(formula),
        lambda leaf: parts.get(leaf.name, leaf) if isinstance(leaf, Symbol) else leaf,
        lambda node, args: _tidy(node.name, *args),
    )


def _tidy(name: str, *args: Expr) -> Expr:
    """A call, without the zeros and ones that the chain rule leaves."""
    a, b = args[0], args[-1]
    if (name == "*" and ZERO in args) or (name in ("/", "neg") and a == ZERO):
        return ZERO
    if (name in ("+", "-") and b == ZERO) or (name == "*" and b == ONE):
        return a
    if (name == "+" and a == ZERO) or (name == "*" and a == ONE):
        return b
    return call("neg", b) if name == "-" and a == ZERO else Apply(name, args)
