"""Sparse weighted least squares: forward selection, then backward elimination.

Every choice rests on how much of the loss a column removes, which does not depend on its scale. A set of m
terms is judged by n log(loss) + m (log n + 2 log k), for n rows and k candidate terms.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.formulas.fitting.allowances import affords, spend
from udsr_dsl.formulas.fitting.workspace import MAX_DIRECTIONS, TARGET, WEIGHT, Work
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import add_multiple, apply, dot, fill
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, load, row_of, store

# Rows of the scratch matrix, after TARGET and WEIGHT. The orthonormal directions come last.
_RESIDUAL, _PROBE, _LATEST, _DIRECTIONS = 2, 3, 4, 5
SCRATCH_ROWS = _DIRECTIONS + MAX_DIRECTIONS
# Rows of the table of norms.
_WHOLE, _LEFT = 0, 1
# In place of a sum of squares: no term is left, the best one adds nothing new, or the digits have run out.
EXHAUSTED, DEPENDENT, GIVEN_UP = -1.0, -2.0, -3.0


class Selection(NamedTuple):
    """Limits of one fit: terms kept, terms tried, rows that count, and the loss that is mere rounding.

    The first `forced` columns are always in, and do not count. Unless `sign` is 0, the others must have it.
    If the rules put `costs` on those others, each must be one that the `ledger` affords: by itself, or if
    `strict` along with all that were tried before it.
    """

    keep: int
    tries: int
    rows: int
    floor: float
    forced: int
    sign: int
    costs: np.ndarray
    ledger: np.ndarray
    strict: bool


@helper
def _best_column(
    sample: np.ndarray,
    terms: np.ndarray,
    scratch: np.ndarray,
    norms: np.ndarray,
    fresh: bool,
    limits: Selection,
) -> int:
    """The term that removes most of the residual, after taking the latest direction out of each norm."""
    keep_apart()
    probe, latest = row_of(scratch, _PROBE, 0), row_of(scratch, _LATEST, 0)
    best, best_gain, sign = -1, -1.0, limits.sign
    checked = limits.forced if len(limits.costs) and (fresh or limits.strict) else len(terms)
    for j in range(len(terms)):
        if not fresh and norms[_WHOLE, j] == 0.0:
            continue
        if j >= checked and not affords(limits.ledger, limits.costs[j - limits.forced]):
            norms[_WHOLE, j] = 0.0
            continue
        column = row_of(sample, terms[j], 0)
        along, across = v.spread(0.0), v.spread(0.0)
        for r in range(0, sample.shape[1], LANES):
            value = load(column, r)
            along = v.fma(value, load(probe, r), along)
            weighted = value * load(latest, r)
            across = v.fma(weighted, weighted, across) if fresh else across + weighted
        if fresh:
            whole = v.total(across)
            norms[_WHOLE, j] = norms[_LEFT, j] = whole if whole < math.inf else 0.0
        else:
            norms[_LEFT, j] = max(norms[_LEFT, j] - v.total(across) ** 2, 1e-14 * norms[_WHOLE, j])
        gain = v.total(along) ** 2 / norms[_LEFT, j] if v.total(along) * sign >= 0 else 0.0
        if gain > best_gain * (1 + 1e-9) and norms[_WHOLE, j] > 0.0:  # of equals, the earlier and simpler
            best, best_gain = j, gain
    return best


@helper
def extend_inverse(work: Work, m: int, shrink: float) -> None:
    """That of the triangular factor, by a term with `work.overlap` on the m directions before it."""
    for i in range(m):
        entry = 0.0
        for k in range(i, m):
            entry += work.inverse[i, k] * work.overlap[k]
        work.inverse[i, m], work.inverse[m, i] = -entry * shrink, 0.0
    work.inverse[m, m] = shrink


@helper
def add_direction(work: Work, sample: np.ndarray, term: int, scratch: np.ndarray, m: int) -> bool:
    """Orthogonalise a term against the m before it, and extend the inverse of the triangular factor."""
    keep_apart()
    width, new = sample.shape[1], row_of(scratch, _DIRECTIONS + m, 0)
    apply(op.MUL, row_of(sample, term, 0), row_of(scratch, WEIGHT, 0), new, width)
    whole = left = dot(new, new, width)
    for i in range(m):
        work.overlap[i] = 0.0
    for _ in range(2):
        before = left
        for i in range(m):
            share = dot(new, row_of(scratch, _DIRECTIONS + i, 0), width)
            add_multiple(new, -share, row_of(scratch, _DIRECTIONS + i, 0), width)
            work.overlap[i] += share
        left = dot(new, new, width)
        if left > 1e-3 * before:  # little cancelled, so one pass was accurate
            break
    if not left > 1e-24 * whole:
        return False
    shrink = 1.0 / math.sqrt(left)
    for r in range(0, width, LANES):
        store(new, r, load(new, r) * shrink)
    extend_inverse(work, m, shrink)
    return True


@helper
def _coefficient(work: Work, i: int, directions: int) -> float:
    value = 0.0
    for k in range(directions):
        value += work.inverse[i, k] * work.projection[k]
    return value


@helper
def _pick(work: Work, count: int, directions: int, limits: Selection) -> bool:
    """Take the first `count` chosen terms as the answer so far, unless one of several has the wrong sign."""
    keep_apart()
    for i in range(limits.forced, count if limits.sign and count > limits.forced + 1 else 0):
        if _coefficient(work, i, directions) * limits.sign < 0:
            return False
    for i in range(count):
        work.picked_term[i], work.picked_value[i] = work.chosen[i], _coefficient(work, i, directions)
    return True


@helper
def _drop_weakest(work: Work, count: int, directions: int, limits: Selection) -> float:
    """Remove the term that is missed least, or one with the wrong sign, and return the rise in the loss."""
    keep_apart()
    inverse, weakest, rise, length, wrong = work.inverse, limits.forced, math.inf, 1.0, False
    for i in range(limits.forced, count):
        value, square = _coefficient(work, i, directions), 0.0
        for k in range(directions):
            square += inverse[i, k] ** 2
        against = value * limits.sign < 0
        if against > wrong or (against == wrong and value * (value / square) < rise):
            weakest, rise, length, wrong = i, value * (value / square), math.sqrt(square), against
    for k in range(directions):
        work.overlap[k], inverse[weakest, k] = inverse[weakest, k] / length, inverse[count - 1, k]
    work.chosen[weakest] = work.chosen[count - 1]
    for i in range(count - 1):
        share = 0.0
        for k in range(directions):
            share += inverse[i, k] * work.overlap[k]
        for k in range(directions):
            inverse[i, k] -= share * work.overlap[k]
    return rise


def selector(add_term: Callable[..., float]) -> Callable[[Work, Any, int, float, Selection], int]:
    """The compiled selection, given `add_term(work, state, m, fresh, squares, limits)`.

    That makes the best of the remaining terms the m-th direction, and returns the squares that are then left,
    or else EXHAUSTED, DEPENDENT or GIVEN_UP.
    """

    @helper
    def select(work: Work, state: Any, terms: int, squares: float, limits: Selection) -> int:
        keep_apart()
        rows, forced = limits.rows, limits.forced
        penalty = math.log(rows) + 2 * math.log(max(1, terms - forced))
        m, picked, best, fresh, idle = 0, 0, math.inf, True, 0
        misfit = rows * math.log(squares + limits.floor)
        # With a small basis it costs little to try every term, which no unlucky first choice can mislead.
        patience = limits.tries if terms - forced <= limits.tries else 2 + limits.tries // 16
        while m < forced + limits.tries and idle < patience and (m <= forced or squares > limits.floor):
            left, fresh = add_term(work, state, m, fresh, squares, limits), False
            if left == GIVEN_UP:
                return 0
            if left == EXHAUSTED:
                break
            if left == DEPENDENT:
                idle += 1
                continue
            m, squares, before, misfit = m + 1, left, misfit, rows * math.log(left + limits.floor)
            idle = 0 if m <= forced or before - misfit > penalty else idle + 1
            score = misfit + penalty * m
            if forced < m <= forced + limits.keep and score < best and _pick(work, m, m, limits):
                picked, best = m, score
        for count in range(m - 1, forced, -1):
            squares += _drop_weakest(work, count + 1, m, limits)
            score = rows * math.log(squares + limits.floor) + penalty * count
            if count <= forced + limits.keep and score < best - 1e-6 and _pick(work, count, m, limits):
                picked, best = count, score
            elif score - penalty * (count - forced - 1) > best:
                break
        return picked

    return select


@inlined
def _add_term(work: Work, state: Any, m: int, fresh: bool, _squares: float, limits: Selection) -> float:
    sample, terms, scratch, norms = state
    width, weight, residual = sample.shape[1], row_of(scratch, WEIGHT, 0), row_of(scratch, _RESIDUAL, 0)
    direction, latest = row_of(scratch, _DIRECTIONS + m, 0), row_of(scratch, _LATEST, 0)
    apply(op.MUL, residual, weight, row_of(scratch, _PROBE, 0), width)
    j = _best_column(sample, terms, scratch, norms, fresh, limits)
    j = m if m < limits.forced else j
    if j < 0:
        return EXHAUSTED
    norms[_WHOLE, j] = 0.0
    if not add_direction(work, sample, terms[j], scratch, m):
        fill(latest, 0.0, width)
        return DEPENDENT
    if limits.strict and m >= limits.forced:
        spend(limits.ledger, limits.costs[j - limits.forced])
    work.chosen[m], work.projection[m] = j, dot(direction, residual, width)
    add_multiple(residual, -work.projection[m], direction, width)
    apply(op.MUL, direction, weight, latest, width)
    return dot(residual, residual, width)


_select = selector(_add_term)


@inlined
def select_terms(
    work: Work,
    sample: np.ndarray,
    terms: np.ndarray,
    scratch: np.ndarray,
    norms: np.ndarray,
    limits: Selection,
) -> int:
    """Fit `scratch[TARGET]` with a few of the sample's rows `terms`, weighted by `scratch[WEIGHT]`.

    Returns how many were picked, the forced ones included, or 0 if none is usable. Their positions in `terms`
    stand in `work.picked_term`, and their coefficients in `picked_value`.
    """
    width, weight, residual = sample.shape[1], row_of(scratch, WEIGHT, 0), row_of(scratch, _RESIDUAL, 0)
    apply(op.MUL, row_of(scratch, TARGET, 0), weight, residual, width)
    fill(row_of(scratch, _LATEST, 0), 0.0, width)
    add_multiple(row_of(scratch, _LATEST, 0), 1.0, weight, width)
    return _select(work, (sample, terms, scratch, norms), len(terms), dot(residual, residual, width), limits)
