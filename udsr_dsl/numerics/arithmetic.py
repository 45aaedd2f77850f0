"""Each operator's value, slope and inverse on a tile of rows, compiled from its record."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.expression.derivatives import partial
from udsr_dsl.expression.records import REALS
from udsr_dsl.expression.tree import Apply, Expr, Symbol, call, fold, is_numeric, parsed, walk
from udsr_dsl.numerics import elementary, lanes as v
from udsr_dsl.numerics.codegen import formula_code, switch, value_code, value_function
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, Row, lanes_of, load, store

# By an operator's code.
ARITY = np.array([record.arity for record in op.OPERATORS.values()])
INVERTIBLE = np.array([record.invertible for record in op.OPERATORS.values()])
# By twice an operator's code, plus the side of the operand that is sought.
INVERSES = {
    2 * r.code + side: parsed(r.lanes_inverse or formula)
    for r in op.OPERATORS.values()
    for side, formula in enumerate(r.inverse)
}

# The functions that searches use most have a loop each, in which their constants stay in registers.
_FREQUENT = ("sqrt", "square", "exp", "log")
_sqrt, _square, _exp, _log = map(value_function, _FREQUENT)
_rarer = switch(
    "_rarer",
    "u, v",
    {
        r.code: value_code(name)
        for name, r in op.OPERATORS.items()
        if r.code > op.DIV and name not in _FREQUENT
    },
)


@inlined
def fill(out: Row, value: float, width: int) -> None:
    for r in range(0, width, lanes_of(out)):
        store(out, r, v.spread_like(out, value))


@inlined
def dot(a: Row, b: Row, width: int) -> float:
    sums = v.spread_like(a, 0.0)
    for r in range(0, width, lanes_of(a)):
        sums = v.fma(load(a, r), load(b, r), sums)
    return v.total(sums)


@inlined
def add_multiple(out: Row, factor: float, a: Row, width: int) -> None:
    for r in range(0, width, lanes_of(out)):
        store(out, r, v.fma(load(a, r), factor, load(out, r)))


@inlined
def add_product(out: Row, a: Row, b: Row, width: int) -> None:
    for r in range(0, width, LANES):
        store(out, r, v.fma(load(a, r), load(b, r), load(out, r)))


@inlined
def apply(code: int, a: Row, b: Row, out: Row, width: int) -> None:
    """`out = code(a, b)`. A unary operator ignores `b`, and `out` may be either operand."""
    rows = range(0, width, LANES)
    if code == op.ADD:
        for r in rows:
            store(out, r, load(a, r) + load(b, r))
    elif code == op.SUB:
        for r in rows:
            store(out, r, load(a, r) - load(b, r))
    elif code == op.MUL:
        for r in rows:
            store(out, r, load(a, r) * load(b, r))
    elif code == op.DIV:
        for r in rows:
            store(out, r, load(a, r) / load(b, r))
    else:
        _apply_function(code, a, b, out, width)


@inlined
def _reducible(angles: Row, width: int) -> bool:
    """Asked once for a tile: a call to the C library inside the loop would cost it its registers."""
    sizes = v.spread(0.0)
    for r in range(0, width, LANES):
        sizes = sizes + v.fabs(load(angles, r))
    return v.every(sizes < elementary.REDUCIBLE)


@helper
def _apply_function(code: int, a: Row, b: Row, out: Row, width: int) -> None:
    keep_apart()
    rows = range(0, width, LANES)
    if code == op.SQRT:
        for r in rows:
            store(out, r, _sqrt(load(a, r)))
    elif code == op.SQUARE:
        for r in rows:
            store(out, r, _square(load(a, r)))
    elif code == op.EXP:
        for r in rows:
            store(out, r, _exp(load(a, r)))
    elif code == op.LOG:
        for r in rows:
            store(out, r, _log(load(a, r)))
    elif code == op.SIN and _reducible(a, width):
        for r in rows:
            store(out, r, elementary.sin(load(a, r)))
    elif code == op.COS and _reducible(a, width):
        for r in rows:
            store(out, r, elementary.cos(load(a, r)))
    else:
        _apply_rarer(code, a, b, out, width)


@helper
def _apply_rarer(code: int, a: Row, b: Row, out: Row, width: int) -> None:
    keep_apart()
    for r in range(0, width, LANES):
        store(out, r, _rarer(code, load(a, r), load(b, r)))


def _is_costly(node: Expr) -> bool:
    """Whether this is a call that is better left to `_apply_function` than compiled once more."""
    if not isinstance(node, Apply) or is_numeric(node):
        return False
    if node.name == "^":
        return node.args[0] == Symbol("u")
    return node.name in op.FUNCTIONS and node.name not in ("sqrt", "abs") and len(node.args) == 1


def _on_tiles(name: str, formulas: Mapping[int, Expr], finished: Callable[[int, str], str]) -> Any:
    """A helper that evaluates the formula numbered `2 * code + side`. `finished` may amend its code.

    It takes up to three passes: the last operand of the formula's costly call unless a row holds it already,
    that call, and the rest.
    """
    calls, sources = np.full((2, 2 * len(op.OPERATORS)), -1)  # a source is 0 for `u`, 1 for `y`
    operands, rests = {}, {}
    for case, formula in formulas.items():
        if isinstance(costly := next(filter(_is_costly, walk(formula)), None), Apply):
            calls[case], last = op.OPERATORS[costly.name].code, formula_code(costly.args[-1])
            if last in ("u", "y"):
                sources[case] = last == "y"
            else:
                operands[case] = last
            formula = _replaced(formula, costly, Symbol("called"))
        rests[case] = finished(case, formula_code(formula))
    operand, rest = (
        switch(f"{name}_operand", "u, v, y", operands),
        switch(f"{name}_rest", "u, v, y, called", rests),
    )

    def evaluate(code: int, side: int, a: Row, b: Row, value: Row, out: Row, width: int) -> None:
        keep_apart()
        case = 2 * code + side
        if calls[case] >= 0:
            given = a if sources[case] == 0 else value if sources[case] == 1 else out
            for r in range(0, width if sources[case] < 0 else 0, LANES):
                store(out, r, operand(case, load(a, r), load(b, r), load(value, r)))
            _apply_function(calls[case], a if calls[case] == op.POW else given, given, out, width)
        for r in range(0, width, LANES):
            store(out, r, rest(case, load(a, r), load(b, r), load(value, r), load(out, r)))

    evaluate.__qualname__ = name  # compiled kernels are linked by name
    return helper(evaluate)


def _replaced(expr: Expr, old: Expr, new: Expr) -> Expr:
    return fold(expr, lambda leaf: leaf, lambda node, args: new if node == old else call(node.name, *args))


def _flat_at_zero(case: int, code: str) -> str:
    """A power that is 0 stays so whatever its exponent, although the base's logarithm is infinite."""
    return f"where(y == 0.0, 0.0, {code})" if case == 2 * op.POW + 1 else code


def within_image(case: int, code: str) -> str:
    """`sin` has a value at 3, but `asin` never gives 3."""
    low, high = next((record.image for record in op.FUNCTIONS.values() if 2 * record.code == case), REALS)
    code = f"where(y < {float(low)!r}, nan, {code})" if low > -math.inf else code
    return f"where(y > {float(high)!r}, nan, {code})" if high < math.inf else code


# `slope(code, side, a, b, value, out, width)` puts the derivative of `value = code(a, b)` by operand `side`
# in `out`, which is none of the others.
slope = _on_tiles(
    "slope",
    {2 * r.code + side: partial(r.name, side) for r in op.OPERATORS.values() for side in range(r.arity)},
    _flat_at_zero,
)
# `undo` takes the same, and gives the operand `side` that has this `value`, or NaN where there is none.
# `out` may be that operand's own row.
undo = _on_tiles("undo", INVERSES, within_image)
