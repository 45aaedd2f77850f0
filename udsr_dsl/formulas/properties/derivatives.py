"""Symbolic derivatives. Nothing is cancelled, so a formula is smooth wherever it and its derivative exist."""

from __future__ import annotations

from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call
from udsr_dsl.formulas.properties.folding import fold

ZERO, ONE, TWO, THREE = Number(0), Number(1), Number(2), Number(3)


def derivative(expr: Expr, name: str) -> Expr:
    return fold(expr, lambda leaf: ONE if leaf == Symbol(name) else ZERO, _chain)


def minus(a: Expr, b: Expr) -> Expr:
    return a if b == ZERO else call("neg", b) if a == ZERO else call("-", a, b)


def signed(expr: Expr, sign: int) -> Expr:
    return expr if sign > 0 else minus(ZERO, expr)


def _plus(a: Expr, b: Expr) -> Expr:
    return a if b == ZERO else b if a == ZERO else call("+", a, b)


def _times(a: Expr, b: Expr) -> Expr:
    return ZERO if ZERO in (a, b) else a if b == ONE else b if a == ONE else call("*", a, b)


def _over(a: Expr, b: Expr) -> Expr:
    return ZERO if a == ZERO else call("/", a, b)


def _chain(node: Apply, slopes: list[Expr]) -> Expr:
    if all(slope == ZERO for slope in slopes):
        return ZERO
    if len(slopes) == 1:
        return _unary(node, node.args[0], slopes[0])
    (u, v), (du, dv) = node.args, slopes
    match node.name:
        case "+":
            return _plus(du, dv)
        case "-":
            return minus(du, dv)
        case "*":
            return _plus(_times(du, v), _times(u, dv))
        case "/":
            return _over(minus(du, _times(node, dv)), v)
    if dv != ZERO:
        return _times(node, _plus(_times(dv, call("log", u)), _over(_times(v, du), u)))
    # Subtracting 1 from such a number is exact; from any other it is left to the arithmetic in use.
    lower = Number(v.value - 1) if type(v) is Number and 0.5 <= v.value < 1e15 else call("-", v, ONE)
    power = ONE if lower == ZERO else u if lower == ONE else call("^", u, lower)
    return _times(_times(v, power), du)


def _unary(node: Apply, u: Expr, du: Expr) -> Expr:
    match node.name:
        case "neg":
            return minus(ZERO, du)
        case "inv":
            return minus(ZERO, _times(call("square", node), du))
        case "square":
            return _times(_times(TWO, u), du)
        case "cube":
            return _times(_times(THREE, call("square", u)), du)
        case "sqrt":
            return _over(du, _times(TWO, node))
        case "cbrt":
            return _over(du, _times(THREE, call("square", node)))
        case "exp":
            return _times(node, du)
        case "log":
            return _over(du, u)
        case "sin":
            return _times(call("cos", u), du)
        case "cos":
            return minus(ZERO, _times(call("sin", u), du))
        case "tan":
            return _times(_plus(ONE, call("square", node)), du)
        case "tanh":
            return _times(minus(ONE, call("square", node)), du)
        case "asin" | "acos":
            slope = _over(du, call("sqrt", minus(ONE, call("square", u))))
            return signed(slope, 1 if node.name == "asin" else -1)
        case "atan":
            return _over(du, _plus(ONE, call("square", u)))
        case "abs":
            return _times(_over(u, node), du)
    raise KeyError(node.name)
