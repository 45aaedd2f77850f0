"""Run a form's table on a tile of rows: from the leaves up for values, and back down for derivatives.

A sample holds the target and the weights, then the logarithm of each variable's size, then its sign.
"""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.form import (
    COS,
    EXP,
    KIND,
    LOG,
    MAX_NODES,
    NUMBER,
    PARENT,
    POWERS,
    SIN,
    SUM,
    TERM,
)
from udsr_dsl.formulas.fitting.workspace import TARGET, TILE, WEIGHT
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import add_multiple, apply, fill
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, Row, load, row_of, store
from udsr_dsl.numerics.least_squares import Work, finite, solver_fields, weighted_residuals
from udsr_dsl.numerics.memory import aligned_zeros

FIRST_LOG = 2
MAX_FITTED = 96  # numbers fitted at a time

_WORK = np.dtype(
    [
        # For a term: the logarithm of part of it, and all of it but the coefficient. For a factor: its sum,
        # and its function of that.
        ("inner", "f8", (MAX_NODES, TILE)),
        ("outer", "f8", (MAX_NODES, TILE)),
        # The weighted derivative of the result by a term's logarithm, or by a factor's sum.
        ("adjoints", "f8", (MAX_NODES, TILE)),
        ("jacobian", "f8", (MAX_FITTED, TILE)),
        ("spare", "f8", (2, TILE)),
        *solver_fields(MAX_FITTED, MAX_FITTED),
        # For rounding exponents: the scaled covariance, the values before a trial, and one that has failed.
        ("covariance", "f8", (MAX_FITTED, MAX_FITTED)),
        ("saved", "f8", MAX_FITTED),
        ("refused", "f8", MAX_FITTED),
        # The `count` cells of the table that are being fitted.
        ("row", "i8", MAX_FITTED),
        ("column", "i8", MAX_FITTED),
        ("held", "u1", MAX_FITTED),
        ("geometric", "u1", MAX_FITTED),  # it steps by factors, and keeps its sign
        ("logged", "u1", MAX_NODES),
        ("marked", "u1", MAX_NODES),
        ("stream", "u8", 1),
        ("passes", "i8"),  # over a tile, so far
    ],
    align=True,
)


def new_workspace() -> np.ndarray:
    return aligned_zeros((1,), _WORK)


@inlined
def _multiply(out: Row, base: Row, exponent: float, width: int) -> None:
    for _ in range(int(abs(exponent))):
        apply(op.MUL if exponent > 0 else op.DIV, out, base, out, width)


@inlined
def _finish_term(work: Work, table: np.ndarray, i: int, sample: np.ndarray, start: int, width: int) -> None:
    inner, outer, variables = row_of(work.inner, i, 0), row_of(work.outer, i, 0), table.shape[1] - POWERS
    for j in range(variables):
        power = table[i, POWERS + j]
        if power != 0.0:
            add_multiple(inner, power, row_of(sample, FIRST_LOG + j, start), width)
            work.logged[i] = True
            if abs(power - 2.0 * math.floor(power * 0.5)) == 1.0:
                apply(op.MUL, outer, row_of(sample, FIRST_LOG + variables + j, start), outer, width)
    if work.logged[i]:
        apply(op.EXP, inner, inner, inner, width)
        apply(op.MUL, outer, inner, outer, width)
    add_multiple(row_of(work.inner, int(table[i, PARENT]), 0), table[i, NUMBER], outer, width)


@inlined
def _finish_factor(work: Work, table: np.ndarray, i: int, width: int) -> None:
    inner, outer = row_of(work.inner, i, 0), row_of(work.outer, i, 0)
    kind, parent, exponent = table[i, KIND], int(table[i, PARENT]), table[i, NUMBER]
    logarithm = inner
    if kind == SUM:
        apply(op.MUL, outer, inner, outer, width)
    elif kind != EXP:
        code = op.LOG if kind == LOG else op.SIN if kind == SIN else op.COS if kind == COS else op.TANH
        apply(code, inner, inner, outer, width)
    if kind != EXP and exponent == math.floor(exponent) and abs(exponent) <= tuning.MOST_REPEATS:
        _multiply(row_of(work.outer, parent, 0), outer, exponent, width)
        return
    if kind != EXP:
        logarithm = row_of(work.spare, 0, 0)
        apply(op.LOG, outer, outer, logarithm, width)
    add_multiple(row_of(work.inner, parent, 0), exponent, logarithm, width)
    work.logged[parent] = True


@helper
def forward(work: Work, table: np.ndarray, sample: np.ndarray, start: int, width: int) -> float:
    """Leave the weighted residuals in `work.spare[1]`, and return the sum of their squares."""
    keep_apart()
    work.passes += 1
    for i in range(len(table)):
        fill(row_of(work.inner, i, 0), 0.0, width)
        fill(row_of(work.outer, i, 0), 1.0, width)
        work.logged[i] = False
    for i in range(len(table) - 1, 0, -1):
        if table[i, KIND] == TERM:
            _finish_term(work, table, i, sample, start, width)
        else:
            _finish_factor(work, table, i, width)
    target, weights = row_of(sample, TARGET, start), row_of(sample, WEIGHT, start)
    return weighted_residuals(target, row_of(work.inner, 0, 0), weights, row_of(work.spare, 1, 0), width)


@helper
def loss(work: Work, table: np.ndarray, sample: np.ndarray) -> float:
    keep_apart()
    total = 0.0
    for start in range(0, sample.shape[1], TILE):
        total += forward(work, table, sample, start, min(TILE, sample.shape[1] - start))
        if not total < math.inf:
            return math.inf
    return total


@inlined
def _logarithmic_slope(kind: float, inner: v.Lanes, outer: v.Lanes, partner: v.Lanes) -> v.Lanes:
    """f'/f, given the argument, f, and for a sine or cosine the other of the two."""
    if kind == EXP:
        return v.spread(1.0)
    if kind in (SUM, LOG):
        return 1.0 / (outer if kind == SUM else inner * outer)
    if kind in (SIN, COS):
        return partner / outer * (1.0 if kind == SIN else -1.0)
    return 1.0 / outer - outer


@helper
def backward(work: Work, table: np.ndarray, sample: np.ndarray, start: int, width: int) -> None:
    """After `forward`, fill `work.adjoints`, and `work.jacobian` for the cells that are being fitted."""
    keep_apart()
    spare = row_of(work.spare, 0, 0)
    for r in range(0, width, LANES):
        store(row_of(work.adjoints, 0, 0), r, load(row_of(sample, WEIGHT, start), r))
    for i in range(1, len(table)):
        kind, number, out = table[i, KIND], table[i, NUMBER], row_of(work.adjoints, i, 0)
        above = row_of(work.adjoints, int(table[i, PARENT]), 0)
        inner, outer = row_of(work.inner, i, 0), row_of(work.outer, i, 0)
        if kind in (SIN, COS):
            apply(op.COS if kind == SIN else op.SIN, inner, inner, spare, width)
        for r in range(0, width, LANES):
            local = load(outer, r)
            if kind != TERM:
                local = _logarithmic_slope(kind, load(inner, r), local, load(spare, r))
            store(out, r, finite(load(above, r) * local * number))
    for k in range(work.count):
        i, column = work.row[k], work.column[k]
        above, along = row_of(work.adjoints, int(table[i, PARENT]), 0), row_of(work.outer, i, 0)
        if column != NUMBER:
            above, along = row_of(work.adjoints, i, 0), row_of(sample, FIRST_LOG + column - POWERS, start)
        elif table[i, KIND] != TERM:
            apply(op.LOG, along, along, spare, width)
            along = spare
        for r in range(0, width, LANES):
            store(row_of(work.jacobian, k, 0), r, finite(load(above, r) * load(along, r)))
