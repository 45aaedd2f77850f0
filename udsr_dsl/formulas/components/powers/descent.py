"""Levenberg-Marquardt on chosen cells of a form's table."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.evaluation import MAX_FITTED, backward, forward, loss
from udsr_dsl.formulas.components.powers.form import (
    COS,
    EXP,
    FRESH,
    KIND,
    NUMBER,
    PARENT,
    POWERS,
    SIN,
    SUM,
    TERM,
)
from udsr_dsl.formulas.fitting.workspace import TILE
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import apply, dot
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, load, row_of
from udsr_dsl.numerics.least_squares import (
    Limits,
    Work,
    clear_equations,
    levenberg_marquardt,
    normal_row,
    scale_columns,
    solve,
)
from udsr_dsl.numerics.random import uniform

# A scope says what is fitted. With none of these flags, that is the coefficients and whatever exponent is not
# round. They add the powers in older terms, in fresh ones and in waves, and the exponents of brackets;
# the last two together also add the exponents of other functions.
UNROUNDED, OLD, NEW, WAVES, BRACKETS = 0, 1, 2, 4, 8
EVERYTHING = OLD | NEW | WAVES | BRACKETS
SCALES = 16  # only the coefficients of the outermost terms, and of those with a fresh factor
_HOST = -1.0  # in the column FRESH, for the latter


@inlined
def _enlist(work: Work, row: int, column: int, geometric: bool) -> None:
    k = work.count
    if k < MAX_FITTED:
        work.row[k], work.column[k], work.held[k], work.geometric[k] = row, column, False, geometric
        work.count += 1


@helper
def _mark_positive(work: Work, table: np.ndarray, sample: np.ndarray) -> None:
    """Flag the factors, other than exponentials, whose base is positive on every row."""
    keep_apart()
    for i in range(len(table)):
        work.marked[i] = i > 0 and table[i, KIND] != TERM and table[i, KIND] != EXP
    for start in range(0, sample.shape[1], TILE):
        width = min(TILE, sample.shape[1] - start)
        forward(work, table, sample, start, width)
        for i in range(len(table)):
            for r in range(0, width if work.marked[i] else 0, LANES):
                work.marked[i] &= v.every(load(row_of(work.outer, i, 0), r) > 0.0)


@helper
def choose_cells(work: Work, table: np.ndarray, sample: np.ndarray, loose: np.ndarray, scope: int) -> None:
    """Powers of the `loose` variables may leave a round value."""
    keep_apart()
    work.count = 0
    if scope & BRACKETS:
        _mark_positive(work, table, sample)
    for i in range(1, len(table)):
        parent, exponent = int(table[i, PARENT]), table[i, NUMBER]
        if table[parent, FRESH] > 0:
            table[i, FRESH] = 1.0
        if table[i, KIND] != TERM:
            freed = scope & BRACKETS and (table[i, KIND] == SUM or scope & WAVES) and work.marked[i]
            if scope != SCALES and (exponent % 0.5 != 0 or freed):
                _enlist(work, i, NUMBER, False)
            continue
        anchor = parent == i - 1 and parent > 0 and table[parent, KIND] == SUM
        if (scope != SCALES or parent == 0 or table[i, FRESH] == _HOST) and not (
            anchor and scope == UNROUNDED
        ):
            has_factors = i + 1 < len(table) and table[i + 1, PARENT] == i
            _enlist(work, i, NUMBER, (has_factors or table[parent, KIND] == EXP) and scope != SCALES)
        wavy = table[parent, KIND] == SIN or table[parent, KIND] == COS
        flag = scope & (WAVES if wavy else NEW if table[i, FRESH] > 0 else OLD)
        for j in range(0 if anchor or scope == SCALES else len(loose)):
            if table[i, POWERS + j] % 0.5 != 0 or (loose[j] and flag):
                _enlist(work, i, POWERS + j, False)


@helper
def drop_held(work: Work) -> None:
    keep_apart()
    count, work.count = work.count, 0
    for k in range(count):
        if not work.held[k]:
            work.refused[work.count] = work.refused[k]
            _enlist(work, work.row[k], work.column[k], work.geometric[k] != 0)


@helper
def keep_sizes(work: Work, table: np.ndarray, sample: np.ndarray) -> None:
    """Divide each fresh factor's usual size out of its term's coefficient, and flag that term instead."""
    keep_apart()
    width, logs = min(TILE, sample.shape[1]), row_of(work.spare, 0, 0)
    forward(work, table, sample, 0, width)
    for i in range(len(table) - 1, 0, -1):
        if table[i, KIND] != TERM and table[i, FRESH]:
            parent, sums = int(table[i, PARENT]), v.spread(0.0)
            apply(op.ABS, row_of(work.outer, i, 0), logs, logs, width)
            apply(op.LOG, logs, logs, logs, width)
            for r in range(0, width, LANES):
                exponential = load(row_of(work.inner, i, 0), r)
                size = exponential if table[i, KIND] == EXP else load(logs, r)
                sums = sums + v.where(v.fabs(size) < 700.0, size, 0.0)
            table[parent, NUMBER] *= math.exp(-table[i, NUMBER] * v.total(sums) / width)
            table[parent, FRESH] = table[parent, FRESH] or _HOST


@helper
def scatter(work: Work, table: np.ndarray) -> None:
    """Another start: the last coefficient in each fresh part gets a random factor. Waves keep theirs."""
    keep_apart()
    for i in range(1, len(table)):
        parent = int(table[i, PARENT])
        if table[parent, FRESH] > 0:
            table[i, FRESH] = 1.0
        kind, innermost = table[parent, KIND], i + 1 == len(table) or table[i + 1, PARENT] != i
        anchor = parent == i - 1 and kind == SUM
        if (
            table[i, KIND] == TERM
            and table[i, FRESH] > 0
            and innermost
            and not (anchor or kind in (SIN, COS))
        ):
            sign = -1.0 if kind in (SUM, EXP) and uniform(work.stream) < tuning.RESTART_FLIP else 1.0
            width, lowest = tuning.RESTART_LOGS
            table[i, NUMBER] *= sign * math.exp(width * uniform(work.stream) + lowest)


@helper
def pose(work: Work, table: np.ndarray, sample: np.ndarray, ready: bool) -> None:
    """Fill the normal equations, and note the present values. With `ready`, `forward` has just run."""
    keep_apart()
    clear_equations(work, 0, 1)
    for j in range(work.count):
        work.origin[j] = table[work.row[j], work.column[j]]
    for start in range(0, sample.shape[1], TILE):
        width = min(TILE, sample.shape[1] - start)
        if not ready or sample.shape[1] > TILE:
            forward(work, table, sample, start, width)
        backward(work, table, sample, start, width)
        work.passes += 1 + work.count * work.count // tuning.PRODUCTS_PER_PASS
        for j in range(work.count):
            if not work.held[j]:
                column, normal = row_of(work.jacobian, j, 0), normal_row(work, j)
                work.gradient[j] += dot(column, row_of(work.spare, 1, 0), width)
                for k in range(j + 1):
                    normal[k] += dot(column, row_of(work.jacobian, k, 0), width)
    scale_columns(work)


@helper
def move(work: Work, table: np.ndarray, share: float) -> None:
    """Go from `work.origin` by a share of `work.step`."""
    keep_apart()
    for j in range(work.count):
        origin, shift = work.origin[j], share * work.step[j] * work.scale[j] if share else 0.0
        value = origin * math.exp(shift / origin) if work.geometric[j] and origin else origin + shift
        table[work.row[j], work.column[j]] = value


@helper
def _back_into_valley(
    work: Work, table: np.ndarray, sample: np.ndarray, trial: float, best: float, damping: float
) -> float:
    """A long step leaves a curved valley by its wall. A few more from there may land further down it."""
    keep_apart()
    for _ in range(tuning.RECOVERY_STEPS):
        pose(work, table, sample, True)
        solve(work, max(damping, trial))
        move(work, table, 1.0)
        before, trial = trial, loss(work, table, sample)
        if not best < trial < tuning.RECOVERY_GAIN * before:
            break
    return trial


_descend = levenberg_marquardt(tuning.SCHEDULE, loss, pose, move, _back_into_valley)


@inlined
def descend(work: Work, table: np.ndarray, sample: np.ndarray, steps: int, damping: float) -> float:
    """Improve the chosen cells for at most `steps` trials, and return the loss."""
    limits = Limits(steps, damping, 0.0, tuning.SLIGHT_ROWS / sample.shape[1], tuning.RECOVERABLE)
    return _descend(work, table, sample, loss(work, table, sample), limits)
