"""Run a program on a tile of rows: forward for its values, backward for its exact derivatives."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.compiled import lanes as v
from udsr_dsl.compiled.jit import helper, inlined, keep_apart
from udsr_dsl.compiled.lanes import LANES, Row, load, row_of, store
from udsr_dsl.expression import operators as op
from udsr_dsl.fitting import elementary
from udsr_dsl.fitting.workspace import (
    LINEAR,
    NUMBER,
    PARAMETER,
    TARGET,
    TILE,
    WEIGHT,
    Work,
    operand,
    varies,
)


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


@helper
def forward(work: Work, sample: np.ndarray, start: int, width: int, fixed_only: bool) -> None:
    """Fill `work.values` for one tile; with `fixed_only`, skip the instructions flagged in `work.varies`."""
    keep_apart()
    for i in range(work.size):
        if fixed_only and work.varies[i]:
            continue
        code, left, out = work.code[i], work.left[i], row_of(work.values, i, 0)
        if code >= 0:
            a, b = operand(work, sample, left, start), operand(work, sample, work.right[i], start)
            apply(code, a, b, out, width)
        elif code == LINEAR:
            fill(out, 0.0, width)
            for k in range(work.linear_start[left], work.linear_start[left + 1]):
                add_multiple(out, work.parameters[k], row_of(sample, work.term[k], start), width)
        elif start == 0:  # a number stays in place for the later tiles
            fill(out, work.number[i] if code == NUMBER else work.parameters[left], width)


@helper
def backward(work: Work, sample: np.ndarray, start: int, width: int) -> None:
    """After `forward`, fill `work.adjoints` with the weighted derivative by each flagged instruction."""
    keep_apart()
    local, weights = row_of(work.spare, 0, 0), row_of(sample, WEIGHT, start)
    for i in range(work.size):
        work.reached[i] = False
    for r in range(0, width, LANES):
        store(row_of(work.adjoints, work.root, 0), r, load(weights, r))
    for i in range(work.root, -1, -1):
        code = work.code[i]
        if code < 0 or not work.varies[i]:
            continue
        a, b = operand(work, sample, work.left[i], start), operand(work, sample, work.right[i], start)
        above = row_of(work.adjoints, i, 0)
        for side in range(2 if code <= op.POW else 1):
            child = work.right[i] if side else work.left[i]
            if not varies(work, child):
                continue
            slope(code, side, a, b, row_of(work.values, i, 0), local, width)
            out = row_of(work.adjoints, child, 0)
            for r in range(0, width, LANES):
                so_far = load(out, r) if work.reached[child] else v.spread(0.0)
                store(out, r, v.fma(load(above, r), load(local, r), so_far))
            work.reached[child] = True


@helper
def differentiate(work: Work, sample: np.ndarray, start: int, width: int) -> None:
    """After `forward`, fill `work.jacobian` with the weighted derivative by each parameter."""
    keep_apart()
    backward(work, sample, start, width)
    for k in range(work.constants):
        fill(row_of(work.jacobian, k, 0), 0.0, width)
    for i in range(work.size):
        left, adjoint = work.left[i], row_of(work.adjoints, i, 0)
        if work.code[i] == PARAMETER:
            add_multiple(row_of(work.jacobian, left, 0), 1.0, adjoint, width)
        elif work.code[i] == LINEAR:
            for k in range(work.linear_start[left], work.linear_start[left + 1]):
                apply(
                    op.MUL, adjoint, row_of(sample, work.term[k], start), row_of(work.jacobian, k, 0), width
                )


@helper
def residuals(work: Work, sample: np.ndarray, start: int, width: int, out: Row) -> float:
    """After `forward`, put the weighted residuals in `out` and return the sum of their squares."""
    value = operand(work, sample, work.root, start)
    target, weights = row_of(sample, TARGET, start), row_of(sample, WEIGHT, start)
    sums = v.spread(0.0)
    for r in range(0, width, LANES):
        residual = (load(target, r) - load(value, r)) * load(weights, r)
        store(out, r, residual)
        sums = v.fma(residual, residual, sums)
    return v.total(sums)


@helper
def loss(work: Work, sample: np.ndarray) -> float:
    """The weighted sum of squared residuals; infinite if the value is not finite on some row."""
    keep_apart()
    squares = 0.0
    for start in range(0, sample.shape[1], TILE):
        width = min(TILE, sample.shape[1] - start)
        forward(work, sample, start, width, False)
        squares += residuals(work, sample, start, width, row_of(work.spare, 1, 0))
        if not squares < math.inf:
            return math.inf
    return squares
