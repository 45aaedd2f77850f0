"""Tidying that leaves every value exactly as it was."""

from __future__ import annotations

from udsr_dsl.expression.operators import FUNCTIONS
from udsr_dsl.expression.tree import Apply, Expr, Number, call

_AT_ZERO = dict.fromkeys(("neg", "square", "cube"), 0)
_AT_ZERO |= {name: record.exact[0] for name, record in FUNCTIONS.items() if 0 in record.exact}


def pruned(expr: Expr) -> Expr:
    """Without the zeros and ones that snapping leaves, and otherwise exactly as found."""
    if not isinstance(expr, Apply):
        return expr
    match call(expr.name, *map(pruned, expr.args)):
        case Apply("*", (Number(0), _) | (_, Number(0))) | Apply("/", (Number(0), _)):
            return Number(0)
        case Apply(name, (Number(0),)) if name in _AT_ZERO:
            return Number(_AT_ZERO[name])
        case Apply("+", (Number(0), kept)) | Apply("+" | "-", (kept, Number(0))):
            return kept
        case Apply("*", (Number(1, dimension=None), kept)) | Apply(
            "*" | "/" | "^", (kept, Number(1, dimension=None))
        ):
            return kept
        case node:
            return node


def for_print(expr: Expr) -> Expr:
    """`a + (-3*x)` becomes `a - 3*x`, `-1*x` becomes `-x`, and a factor that is 1 in its unit goes."""
    if not isinstance(expr, Apply):
        return expr
    match call(expr.name, *map(for_print, expr.args)):
        case Apply("+" | "-" as name, (left, right)) if (positive := _negated(right)) is not None:
            return call("-" if name == "+" else "+", left, positive)
        case Apply("*", (Number(1), kept)) | Apply("*" | "/", (kept, Number(1))):
            return kept
        case Apply("*", (Number(-1), kept)):
            return call("neg", kept)
        case node:
            return node


def _negated(expr: Expr) -> Expr | None:
    """The opposite of a term that is printed with a leading minus."""
    match expr:
        case Number(value) if value < 0:
            return Number(-value)
        case Apply("neg", (arg,)):
            return arg
        case Apply("*" | "/" as name, (left, right)) if (positive := _negated(left)) is not None:
            return call(name, positive, right)
    return None
