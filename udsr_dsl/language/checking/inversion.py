"""Solving the left side of a model or a guess for the target."""

from __future__ import annotations

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, parsed, parts_of, substitute, walk

_ONE = Number(1.0)


def _root(value: Expr, exponent: Expr) -> Expr:
    if not isinstance(exponent, Number):
        return call("^", value, call("/", _ONE, exponent))
    if exponent.value < 0:
        return call("/", _ONE, _root(value, Number(-exponent.value)))
    if exponent.value in (1, 2, 3):
        return value if exponent.value == 1 else call("sqrt" if exponent.value == 2 else "cbrt", value)
    return call("^", value, Number(1 / exponent.value))


def solve_for(target: str, left: Expr, right: Expr, span: Span) -> tuple[Expr, bool]:
    """The target's value, and whether a positive root was chosen. `left` is written out."""
    count = sum(node == Symbol(target) for node in walk(left))
    if count != 1:
        message = f"the left side must hold the target `{target}` once, not {count} times"
        if not count:
            message = f"the left side does not hold the target `{target}`"
        hint = f"write `{target} = ...`, or a function that can be undone, such as `log({target}) = ...`"
        raise fault("bad-model", message, span, hint)
    chose_root = False
    while isinstance(left, Apply):
        side = next(i for i, arg in enumerate(left.args) if Symbol(target) in walk(arg))
        right = _undone(left, side, right, span)
        if left.name == "square" or (left.name == "^" and side == 0 and not _keeps_sign(left.args[1])):
            chose_root = True
        left = left.args[side]
    return right, chose_root


def _keeps_sign(exponent: Expr) -> bool:
    return isinstance(exponent, Number) and (abs(exponent.value) in (1, 3) or exponent.value % 1 != 0)


def _undone(node: Apply, side: int, value: Expr, span: Span) -> Expr:
    inverse = OPERATORS[node.name].inverse
    if node.name == "square":
        return call("sqrt", value)
    if node.name in ("*", "/", "^") and node.args[1 - side] == Number(0):
        inverse = ()
    elif node.name == "^":
        return (
            _root(value, node.args[1])
            if side == 0
            else call("/", call("log", value), call("log", node.args[0]))
        )
    if inverse:
        return substitute(parsed(inverse[side]), parts_of(node) | {"y": value})
    message = f"the left side cannot be solved for the target, since this `{node.name}` cannot be undone"
    raise fault("bad-model", message, node.span or span, "put the target alone on the left")
