"""Levenberg-Marquardt for kernels, on normal equations whose columns are scaled to unit length.

The solver keeps its state in the caller's workspace, a record that includes `solver_fields`. Row j of a
triangle holds columns `first[j]` to j, so numbers that do not touch each other cost nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, Row, lanes_of, load, row_of, store

Work = Any

UNDAMPED = 1e-13  # only enough to get through numbers that are redundant
_LEAST_DAMPING, _MOST_DAMPING = 1e-15, 1e12  # beyond these, rounding swallows the damping or the step
_HEAVY, _HEAVY_GROWTH = 1e-2, 6.0  # from this damping on it shortens the step, and so must grow more gently
_LIGHT, _ON_COURSE = 1e-6, 0.9  # a slight gain counts as slow unless the damping, not the model, held it back
_ROUNDING = 1e-16  # a share of the loss
_HUGE = 1e150  # its square is still finite


class Schedule(NamedTuple):
    """How the damping follows the ratio of a step's gain to its promise, and when the descent ends."""

    close: float  # a ratio so near 1 multiplies the damping by `after_close`
    after_close: float
    fair: float  # a ratio above this multiplies it by `after_fair`
    after_fair: float
    after_refusal: float
    enough: float  # a trial with a lower ratio is handed to `recover`
    least_promise: float  # as a share of the loss
    exact: float  # a loss


class Limits(NamedTuple):
    """Those of one descent. A `tolerance`, `slight` or `ceiling` of 0 switches its rule off."""

    steps: int
    damping: float  # the first
    tolerance: float  # it ends when even an undamped step would remove a smaller share of the loss
    slight: float  # or after two slow steps in a row, which each removed a smaller share
    ceiling: float  # only a trial with a lower loss is worth recovering


def solver_fields(numbers: int, longest_row: int) -> list[tuple[Any, ...]]:
    return [
        ("count", "i8"),
        ("normal", "f8", (1, numbers * longest_row)),
        ("factor", "f8", (1, numbers * longest_row)),  # Cholesky's, with reciprocals on the diagonal
        ("base", "i8", numbers),  # where column 0 of each row would be
        ("first", "i8", numbers),
        ("affine", "u1", numbers),  # the model is linear in it, so it needs no damping
        *((name, "f8", numbers) for name in ("gradient", "scale", "step", "origin", "departure")),
    ]


@inlined
def finite(x: v.Lanes) -> v.Lanes:
    """0 for a derivative that does not exist, such as that of sqrt at 0, so that its row adds nothing."""
    return v.where(v.fabs(x) < _HUGE, x, 0.0)


@inlined
def make_finite(row: Row, width: int) -> None:
    for r in range(0, width, LANES):
        store(row, r, finite(load(row, r)))


@inlined
def weighted_residuals(target: Row, value: Row, weights: Row, out: Row, width: int) -> float:
    """Fill `out`, and return the sum of its squares."""
    sums = v.spread_like(out, 0.0)
    for r in range(0, width, lanes_of(out)):
        residual = (load(target, r) - load(value, r)) * load(weights, r)
        store(out, r, residual)
        sums = v.fma(residual, residual, sums)
    return v.total(sums)


@inlined
def normal_row(work: Work, j: int) -> Row:
    return row_of(work.normal, 0, work.base[j])


@inlined
def factor_row(work: Work, j: int) -> Row:
    return row_of(work.factor, 0, work.base[j])


@inlined
def clear_equations(work: Work, blocked: int, block: int) -> None:
    """The first `blocked` numbers come in blocks that do not touch each other."""
    used = 0
    for j in range(work.count):
        work.first[j] = j - j % block if j < blocked else 0
        work.base[j], work.gradient[j] = used - work.first[j], 0.0
        for k in range(work.first[j], j + 1):
            normal_row(work, j)[k] = 0.0
        used += j + 1 - work.first[j]


@inlined
def scale_columns(work: Work) -> None:
    """So that no number's magnitude matters. One with scale 0 stays where it is."""
    for j in range(work.count):
        diagonal = normal_row(work, j)[j]
        work.scale[j] = 1.0 / math.sqrt(diagonal) if diagonal > 0.0 else 0.0


@helper
def solve(work: Work, damping: float) -> float:
    """Factor the scaled, damped equations, solve for `work.step`, and return the gain that it promises."""
    keep_apart()
    scale, step, gain = work.scale, work.step, 0.0
    for j in range(work.count):
        normal, row, own = normal_row(work, j), factor_row(work, j), UNDAMPED if work.affine[j] else damping
        first, pivot, entry = work.first[j], 1.0 + own, work.gradient[j] * scale[j]
        for k in range(first, j):
            above, value = factor_row(work, k), normal[k] * scale[j] * scale[k]
            for m in range(max(first, work.first[k]), k):
                value -= row[m] * above[m]
            row[k] = value = value * above[k]
            pivot, entry = pivot - value * value, entry - value * step[k]
        row[j] = 1.0 / math.sqrt(max(pivot, own))
        step[j] = entry * row[j]
    for j in range(work.count - 1, -1, -1):
        row = factor_row(work, j)
        step[j] = length = step[j] * row[j]
        for m in range(work.first[j], j):
            step[m] -= row[m] * length
        gain += length * (work.gradient[j] * scale[j] + (0.0 if work.affine[j] else damping) * length)
    return gain


def levenberg_marquardt(
    schedule: Schedule,
    loss: Callable[[Work, np.ndarray, np.ndarray], float],
    pose: Callable[[Work, np.ndarray, np.ndarray, bool], None],
    move: Callable[[Work, np.ndarray, float], None],
    recover: Callable[[Work, np.ndarray, np.ndarray, float, float, float], float],
    plain_solve: Callable[[Work, float], float] | None = None,
) -> Callable[[Work, np.ndarray, np.ndarray, float, Limits], float]:
    """The compiled descent for one kind of model, from these compiled functions:

    - `loss(work, numbers, sample)`.
    - `pose(work, numbers, sample, ready)` fills the equations, `scale` and `origin`. With `ready`, `loss` has
      just run on these numbers.
    - `move(work, numbers, share)` goes from `origin` by a share of `step * scale`.
    - `recover(work, numbers, sample, trial, best, damping)` improves a trial that fell short of its promise,
      and returns its loss. It may pose anew.

    For a model that Python evaluates, nothing is compiled, and a `plain_solve` stands in for `solve`.
    """
    solved, begin = (plain_solve, lambda: None) if plain_solve else (solve, keep_apart)

    def descend(work: Work, numbers: np.ndarray, sample: np.ndarray, best: float, limits: Limits) -> float:
        """Improve the `numbers`, whose loss is `best`, and return their new loss."""
        begin()
        damping, moved, stale, slow = limits.damping, True, True, 0
        for _ in range(limits.steps):
            if not schedule.exact < best < math.inf or slow == 2 or damping > _MOST_DAMPING:
                break
            if stale:
                pose(work, numbers, sample, moved)
                for j in range(work.count):
                    work.departure[j] = work.origin[j]
            # A damped step understates what is left in a narrow valley, so ask an almost undamped one.
            if moved and limits.tolerance and not solved(work, limits.tolerance) > limits.tolerance * best:
                break
            promised = solved(work, damping)
            if not promised > schedule.least_promise * best:
                break
            move(work, numbers, 1.0)
            trial = loss(work, numbers, sample)
            stale = best - schedule.enough * promised < trial < limits.ceiling
            if stale:
                trial = recover(work, numbers, sample, trial, best, damping)
            moved = trial < best
            if moved:
                ratio = (best - trial) / promised
                slight = best - trial < limits.slight * best and (damping < _LIGHT or ratio < _ON_COURSE)
                if abs(ratio - 1.0) < schedule.close:
                    damping *= schedule.after_close
                elif ratio > schedule.fair:
                    damping *= schedule.after_fair
                best, stale, slow, damping = trial, True, (slow + 1) * slight, max(_LEAST_DAMPING, damping)
            else:
                for j in range(work.count):
                    work.origin[j] = work.departure[j]
                move(work, numbers, 0.0)
                damping *= schedule.after_refusal if damping < _HEAVY else _HEAVY_GROWTH
                if promised < _ROUNDING * best:
                    break
        return best

    return descend if plain_solve else helper(descend)
