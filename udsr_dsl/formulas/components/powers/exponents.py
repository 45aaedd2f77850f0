"""Round fitted exponents to whole numbers and halves, wherever that shortens the description.

The best known exponent goes first, because holding it pins the others down further.
"""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.descent import descend, drop_held, move, pose
from udsr_dsl.formulas.components.powers.evaluation import loss
from udsr_dsl.formulas.components.powers.form import KIND, NUMBER, TERM
from udsr_dsl.formulas.fitting.description_length import ROUNDED_EXPONENTS, exponent_price
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.least_squares import Work, factor_row, solve

_price = inlined(exponent_price)


@helper
def _invert(work: Work, table: np.ndarray, sample: np.ndarray) -> None:
    """`work.covariance` becomes the inverse of the scaled normal equations."""
    keep_apart()
    pose(work, table, sample, False)
    solve(work, tuning.RIDGE)
    for j in range(work.count):  # in place, row by row: the inverse of the triangular factor
        for k in range(j):
            value = 0.0
            for m in range(k, j):
                value += factor_row(work, j)[m] * factor_row(work, m)[k]
            factor_row(work, j)[k] = -value * factor_row(work, j)[j]
    for j in range(work.count):
        for k in range(j + 1):
            value = 0.0
            for m in range(j, work.count):
                value += factor_row(work, m)[j] * factor_row(work, m)[k]
            work.covariance[j, k] = work.covariance[k, j] = value
    work.passes += work.count**3 // tuning.INVERSION_PER_PASS


@helper
def _next_rounding(
    work: Work, table: np.ndarray, level: float, rows: float, most: float
) -> tuple[int, float]:
    """The cell to round and its new value; -1 if no rounding promises to pay."""
    keep_apart()
    chosen, wanted, least = -1, 0.0, math.inf
    for k in range(work.count):
        if work.held[k] or (work.column[k] == NUMBER and table[work.row[k], KIND] == TERM):
            continue
        value, variance = table[work.row[k], work.column[k]], work.covariance[k, k] * work.scale[k] ** 2
        if work.scale[k] == 0.0 or work.covariance[k, k] > tuning.REDUNDANT:
            variance = 1e200
        cheapest = most
        for grain in (0.0, 1.0, 0.5, -1.0) if variance < least else (math.nan, math.nan, math.nan, math.nan):
            option = grain * np.rint(value / grain) if grain > 0 else -grain * math.copysign(1.0, value) + 0.0
            harm = rows / 2 * math.log1p((value - option) ** 2 / variance / level)
            cost = _price(option, ROUNDED_EXPONENTS) + harm
            if cost < cheapest and option != work.refused[k]:
                chosen, wanted, cheapest = k, option, cost
        least = variance if chosen == k else least
    return chosen, wanted


@helper
def _hold(work: Work, table: np.ndarray, k: int, wanted: float) -> None:
    """Set one cell, let the others follow to first order, and take it out of the covariance."""
    keep_apart()
    covariance = work.covariance
    for j in range(work.count):
        work.saved[j] = work.origin[j] = table[work.row[j], work.column[j]]
        work.step[j] = 0.0 if work.held[j] else covariance[j, k] / covariance[k, k]
    move(work, table, (wanted - work.origin[k]) / work.scale[k] if work.scale[k] else 0.0)
    table[work.row[k], work.column[k]], work.held[k] = wanted, True
    variance = covariance[k, k]
    for j in range(work.count):
        for m in range(work.count):
            covariance[j, m] -= work.step[j] * work.step[m] * variance
        covariance[j, j] = max(covariance[j, j], 1.0)


@helper
def round_exponents(work: Work, table: np.ndarray, sample: np.ndarray, rows: float, floor: float) -> float:
    """`rows` is how many independent rows the loss stands for, and below `floor` all losses are alike."""
    keep_apart()
    best, stale = loss(work, table, sample), True
    for k in range(work.count):
        work.refused[k] = math.nan
    while best < math.inf:
        if stale:
            drop_held(work)
            _invert(work, table, sample)
        k, wanted = _next_rounding(work, table, best + floor, rows, ROUNDED_EXPONENTS.fitted)
        if k < 0:
            break
        _hold(work, table, k, wanted)
        saving = ROUNDED_EXPONENTS.fitted - _price(wanted, ROUNDED_EXPONENTS)
        allowed = (best + floor) * math.exp(2 * saving / rows)
        trial = loss(work, table, sample)
        stale = not trial < allowed
        if stale and not trial < tuning.MISLED:  # the first order has misled
            for j in range(work.count):
                table[work.row[j], work.column[j]] = wanted if j == k else work.saved[j]
        if stale:
            trial = descend(work, table, sample, *tuning.AFTER_ONE)
        if trial < allowed:
            best = trial
        else:
            for j in range(work.count):
                table[work.row[j], work.column[j]] = work.saved[j]
            work.held[k], work.refused[k] = not math.isnan(work.refused[k]), wanted
    return best


@helper
def round_boldly(work: Work, table: np.ndarray, sample: np.ndarray, rows: float, floor: float) -> None:
    """Round in a few passes, without checking each."""
    keep_apart()
    level, most = (
        loss(work, table, sample),
        ROUNDED_EXPONENTS.fitted if rows >= tuning.FEWEST_WEIGHED_ROWS else math.inf,
    )
    for k in range(work.count):
        work.refused[k] = math.nan
    for left in range(tuning.ROUNDING_PASSES - 1, -1, -1):
        if not level < math.inf:
            break
        _invert(work, table, sample)
        for _ in range((work.count + 1) // 2 if left else work.count):
            k, wanted = _next_rounding(work, table, level + floor, rows, most)
            if k < 0:
                break
            far = abs(wanted - table[work.row[k], work.column[k]]) > tuning.FAR
            _hold(work, table, k, wanted)
            if far and left:
                break
        count = work.count
        drop_held(work)
        if work.count == count:
            break
        level = descend(work, table, sample, *tuning.AFTER_PASS)
