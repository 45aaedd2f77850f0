"""Ways to write one formula that leave its value as it was."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from functools import reduce
from typing import NamedTuple

from udsr_dsl.expression.operators import FUNCTIONS
from udsr_dsl.expression.printing import spelled_out
from udsr_dsl.expression.records import ARITHMETIC
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, evaluate, is_numeric, parsed, walk

_AT_ZERO = dict.fromkeys(("neg", "square", "cube"), 0)
_AT_ZERO |= {name: record.exact[0] for name, record in FUNCTIONS.items() if 0 in record.exact}
_PRINTED = {
    name: printed
    for name, record in FUNCTIONS.items()
    if isinstance(printed := parsed(record.spellings.sympy), Apply) and printed.name not in ARITHMETIC
}
_MOST_FACTORS = 6  # of a power that can still be read when written as a product


class Spelling(NamedTuple):
    """Departures from the usual print: `x*x` for `x**2`, `0.5*x` for `x/2`, `1*x`, and `a + (-3*x)`."""

    products: bool = False
    decimals: bool = False
    ones: bool = False
    signs: bool = False

    def of(self, expr: Expr, fitted: Collection[float] = ()) -> Expr:
        """The `fitted` numbers are listed beside the formula, so they are not merged with others."""
        expr = spelled_out(pruned(expr, ones=True))
        expr = _in_decimals(expr, fitted) if self.decimals else expr
        return for_print(_in_products(expr) if self.products else expr, self.ones, self.signs)


SPELLINGS = sorted(itertools.starmap(Spelling, itertools.product((False, True), repeat=4)), key=sum)


def as_operator(called: Apply) -> Apply:
    """A call in SymPy's spelling, such as `Heaviside(x, 1)`, as the operator that prints so."""
    for name, printed in _PRINTED.items():
        if (called.name, len(called.args)) == (printed.name, len(printed.args)):
            pairs = list(zip(printed.args, called.args, strict=True))
            if all(isinstance(part, Symbol) or part == arg for part, arg in pairs):
                return Apply(name, tuple(arg for part, arg in pairs if isinstance(part, Symbol)), called.span)
    return called


def pruned(expr: Expr, ones: bool = False) -> Expr:
    """Without the zeros that snapping leaves, nor the ones unless `ones`, and otherwise exactly as found."""
    if not isinstance(expr, Apply):
        return expr
    match call(expr.name, *(pruned(arg, ones) for arg in expr.args)):
        case Apply("*", (Number(0), _) | (_, Number(0))) | Apply("/", (Number(0), _)):
            return Number(0)
        case Apply(name, (Number(0),)) if name in _AT_ZERO:
            return Number(_AT_ZERO[name])
        case Apply("+", (Number(0), kept)) | Apply("+" | "-", (kept, Number(0))):
            return kept
        case Apply("*", (Number(1, dimension=None), kept)) | Apply(
            "*" | "/" | "^", (kept, Number(1, dimension=None))
        ) if not ones:
            return kept
        case node:
            return node


def for_print(expr: Expr, ones: bool = False, signs: bool = False) -> Expr:
    """`a + (-3*x)` becomes `a - 3*x` unless `signs`. A factor of 1 or -1, in any unit, goes unless `ones`."""
    if not isinstance(expr, Apply):
        return expr
    match call(expr.name, *(for_print(arg, ones, signs) for arg in expr.args)):
        case Apply("+" | "-" as name, (left, right)) if not signs and (positive := _negated(right)):
            return call("-" if name == "+" else "+", left, positive)
        case Apply("*", (Number(1), kept)) | Apply("*" | "/", (kept, Number(1))) if not ones:
            return kept
        case Apply("*", (Number(-1), kept)) if not ones:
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


def _in_decimals(expr: Expr, fitted: Collection[float]) -> Expr:
    def is_known(part: Expr) -> bool:
        is_plain = not any(isinstance(n, Number) and (n.dimension or n.value in fitted) for n in walk(part))
        return is_plain and is_numeric(part) and abs(evaluate(part, {})) < 1e300

    if not isinstance(expr, Number) and is_known(expr):
        return Number(float(evaluate(expr, {})))
    if not isinstance(expr, Apply):
        return expr
    match call(expr.name, *(_in_decimals(arg, fitted) for arg in expr.args)):
        case Apply("/", (top, Number(value) as bottom)) if value and is_known(bottom):
            return call("*", Number(1 / value), top)
        case node:
            return node


def _in_products(expr: Expr) -> Expr:
    if not isinstance(expr, Apply):
        return expr
    match call(expr.name, *map(_in_products, expr.args)):
        case Apply("^", (base, Number(value))) if value in range(2, _MOST_FACTORS + 1):
            return reduce(lambda left, right: call("*", left, right), [base] * int(value))
        case node:
            return node
