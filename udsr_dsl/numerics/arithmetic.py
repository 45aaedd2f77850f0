"""Each operator, and its derivative, on a tile of rows."""

from __future__ import annotations

from udsr_dsl.expression import operators as op
from udsr_dsl.numerics import elementary
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, Row, load, store


@inlined
def fill(out: Row, value: float, width: int) -> None:
    for r in range(0, width, LANES):
        store(out, r, v.spread(value))


@inlined
def dot(a: Row, b: Row, width: int) -> float:
    sums = v.spread(0.0)
    for r in range(0, width, LANES):
        sums = v.fma(load(a, r), load(b, r), sums)
    return v.total(sums)


@inlined
def add_multiple(out: Row, factor: float, a: Row, width: int) -> None:
    for r in range(0, width, LANES):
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
            store(out, r, v.sqrt(load(a, r)))
    elif code == op.SQUARE:
        for r in rows:
            store(out, r, load(a, r) * load(a, r))
    elif code == op.EXP:
        for r in rows:
            store(out, r, elementary.exp(load(a, r)))
    elif code == op.LOG:
        for r in rows:
            store(out, r, elementary.log(load(a, r)))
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


@inlined
def _rarer(code: int, x: v.Lanes, y: v.Lanes) -> v.Lanes:
    if code == op.NEG:
        return x * -1.0
    if code == op.INV:
        return 1.0 / x
    if code == op.CUBE:
        return x * x * x
    if code == op.ABS:
        return v.fabs(x)
    if code == op.POW:
        return elementary.power(x, y)
    if code == op.CBRT:
        return elementary.cbrt(x)
    if code == op.SIN or code == op.TAN:
        return elementary.any_sin(x) / (elementary.any_cos(x) if code == op.TAN else v.spread(1.0))
    if code == op.COS:
        return elementary.any_cos(x)
    if code == op.TANH:
        return elementary.tanh(x)
    if code == op.ASIN:
        x = x / v.sqrt((1.0 - x) * (1.0 + x))
    elif code == op.ACOS:
        x = v.sqrt((1.0 - x) / (1.0 + x))
    return elementary.atan(x) * (2.0 if code == op.ACOS else 1.0)


@helper
def slope(code: int, side: int, a: Row, b: Row, value: Row, out: Row, width: int) -> None:
    """`out` = the derivative of `value = code(a, b)` by operand `side`. `out` is none of the others."""
    keep_apart()
    if code == op.SIN or code == op.COS:
        apply(op.SIN + op.COS - code, a, a, out, width)
    elif code == op.POW and side == 0:
        for r in range(0, width, LANES):
            store(out, r, load(b, r) - 1.0)
        apply(op.POW, a, out, out, width)
    elif code == op.POW:
        apply(op.LOG, a, a, out, width)
    for r in range(0, width, LANES):
        store(out, r, _slope(code, side, load(a, r), load(b, r), load(value, r), load(out, r)))


@inlined
def _slope(code: int, side: int, x: v.Lanes, y: v.Lanes, value: v.Lanes, prepared: v.Lanes) -> v.Lanes:
    if code == op.MUL:
        return x if side else y
    if code == op.ADD or code == op.SUB or code == op.NEG:
        return v.spread(-1.0 if code == op.NEG or (code == op.SUB and side == 1) else 1.0)
    if code == op.DIV:
        return value / y * -1.0 if side else 1.0 / y
    if code == op.EXP:
        return value
    if code == op.LOG:
        return 1.0 / x
    if code == op.SQRT:
        return 0.5 / value
    if code == op.SQUARE:
        return x * 2.0
    if code == op.SIN or code == op.COS:
        return prepared * (1.0 if code == op.SIN else -1.0)
    if code == op.POW:
        return v.where(value == 0.0, 0.0, value * prepared) if side else y * prepared
    if code == op.INV:
        return value * value * -1.0
    if code == op.CUBE:
        return x * x * 3.0
    if code == op.CBRT:
        return (1 / 3) / (value * value)
    if code == op.TAN or code == op.TANH:
        return v.fma(value * value, 1.0 if code == op.TAN else -1.0, 1.0)
    if code == op.ASIN or code == op.ACOS:
        return (1.0 if code == op.ASIN else -1.0) / v.sqrt((1.0 - x) * (1.0 + x))
    if code == op.ATAN:
        return 1.0 / v.fma(x, x, 1.0)
    return v.copysign(1.0, x)
